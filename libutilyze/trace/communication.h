// Which kernels move data between GPUs. The report, the gate and `exact` all ask here.
#pragma once

#include <utilyze/records.h>

#include <string_view>

namespace utilyze {

/// A process that has called no collective for so long stands still.
inline constexpr Time kStandstillNs = 2'000'000'000;

/// `name` is as recorded or demangled. `user_patterns` is a comma-separated list, each of which may
/// fit any part of the name, with * for any text.
bool is_communication(std::string_view name, std::string_view user_patterns = {});

/// Wider than is_communication(): any kernel that mentions such a library may wait for another GPU.
bool may_wait_for_other_gpus(std::string_view name, std::string_view user_patterns = {});

/// The operation that a function, a kernel or a profiler names, in any spelling. A kernel that can
/// both send and receive counts as a send.
CollectiveOperation operation_in(std::string_view name);

/// NCCL's ranges last for one call. In some traces those of its set-up lack their ends, and would
/// hold all later work.
constexpr bool is_left_open(const Range& range) {
  return range.unfinished && (range.domain == "NCCL" || range.name.starts_with("nccl"));
}

constexpr bool is_message(CollectiveOperation operation) {
  return operation == CollectiveOperation::kSend || operation == CollectiveOperation::kReceive;
}

}  // namespace utilyze
