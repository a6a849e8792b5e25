// All that is known of a job once its records have been read. Every view is made from this, a
// summary stores it, and a baseline is loaded into it.
#pragma once

#include <utilyze/records.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/breakdown.h"
#include "profile/course.h"
#include "profile/device.h"
#include "profile/finding.h"
#include "profile/ranks.h"
#include "profile/stalls.h"
#include "profile/steps.h"
#include "profile/threads.h"
#include "profile/unified_memory.h"

namespace utilyze {

/// One process's work on one GPU.
struct ProcessTime {
  DeviceId device = 0;
  std::uint64_t span_ns = 0;
  std::uint64_t busy_ns = 0;
  std::uint64_t compute_ns = 0;
  std::uint64_t communication_ns = 0;
  std::uint64_t exposed_communication_ns = 0;
  std::uint64_t kernel_count = 0;
  Time start = 0;
  // These three are known only if some of its collectives were found on other ranks too.
  bool is_matched = false;
  std::uint64_t wait_ns = 0;
  std::uint64_t exposed_wait_ns = 0;  ///< Of that, and of the busy time: while nothing else ran.
  std::uint64_t late_ns = 0;          ///< What the others waited for it, as a mean over them.

  [[nodiscard]] std::uint64_t working_ns() const {
    return busy_ns - std::min(exposed_wait_ns, busy_ns);
  }
};

struct ProcessRow {
  std::string path;
  std::uint32_t pid = 0;
  std::string host;
  std::string program;
  std::string job;
  std::optional<std::uint32_t> rank;
  std::vector<ProcessTime> gpus{};  ///< Those on which it had work.
  bool has_pid = true;              ///< rocprofv3's tables may not give it.
  Bursts bursts{};
  bool is_incomplete = false;  ///< Its trace is.
  /// How far its clock is ahead of the first rank's, if that is on another host.
  std::int64_t clock_offset_ns = 0;

  [[nodiscard]] std::optional<std::uint32_t> known_pid() const {
    return has_pid ? std::optional(pid) : std::nullopt;
  }
};

struct TransferRow {
  std::string kind;  ///< The name of a CopyKind, or "memset".
  std::uint64_t count = 0;
  std::optional<std::uint64_t> bytes{};
  std::uint64_t total_ns = 0;
  std::uint64_t pageable_count = 0;  ///< Known to be from or to pageable memory.
  std::uint64_t pageable_ns = 0;
  std::optional<CopyKind> copy_kind{};  ///< Empty for memsets.
  // Start-up's part.
  std::uint64_t startup_count = 0;
  std::uint64_t startup_bytes = 0;
  std::uint64_t startup_ns = 0;
};

struct LossRow {
  std::string kind;
  std::optional<std::uint64_t> count;
};

struct NoticeRow {
  std::string source;
  std::string code;
  std::string message;
  std::string fix;
  std::optional<DeviceId> device;

  friend bool operator==(const NoticeRow&, const NoticeRow&) = default;
};

/// No profile has more notices than this.
inline constexpr std::size_t kMaxNotices = 10'000;

/// Gives each GPU a number of its own, though every trace may call its GPU device 0.
class DeviceNumbers {
 public:
  /// Takes `wanted` if it is free, and otherwise the first free number above it.
  DeviceId take(DeviceId wanted);
  void reserve(DeviceId id) { next_to_try_.try_emplace(id, id + 1); }

 private:
  std::map<DeviceId, DeviceId> next_to_try_;  // For each number that is taken.
};

struct Profile {
  bool complete = true;
  std::vector<std::string> incomplete_paths;
  /// Keys, by number: the built-in ones, then the user's percentages.
  std::vector<std::string> metrics;
  std::vector<ProcessRow> processes;
  std::vector<DeviceRow> devices;  ///< By id.
  std::vector<LoopRow> loops;      ///< By device; the main one first.
  Breakdown work;
  Ranks ranks;
  std::vector<ThreadRow> threads;
  StallsByName stalls;
  std::vector<TransferRow> transfers;  ///< The most time first.
  UnifiedMemory unified_memory;
  Course course;  ///< Over all GPUs.
  std::vector<LossRow> losses;
  std::vector<NoticeRow> notices;
  /// What a summary of version 1 has in words alone. Their costs are sums over all GPUs.
  std::vector<Finding> stored_findings;
  std::vector<std::uint32_t> missing_ranks;

  std::string selection;     ///< In words; empty if the profile is of everything.
  bool cut_by_time = false;  ///< If so, faster kernels mean more launches.
  std::string why_empty;     ///< Set if the selection leaves no work.
  Time first_work = 0;       ///< The start of the first kernel, copy or memset that is selected.
  /// For each trace, in the order given: its own device numbers as the ids in `devices`.
  std::vector<std::map<DeviceId, DeviceId>> device_ids;

  bool amd_only = false;        ///< All its GPUs are AMD's, so CUDA's terms and tools do not apply.
  bool copies_recorded = true;  ///< If not, the time of any copies is part of the idle time.
  bool has_stacks = false;      ///< Some work has one.
  bool has_stalls = false;      ///< The traces hold PC samples.
  bool has_outside = false;     ///< Some of it was recorded from outside.
  bool is_in_parts = false;     ///< Some GPU's time was analysed in several parts, and added up.
  Bursts bursts;                ///< Of the traces that name no process.
  Recording recording;

  /// Whether all of it was recorded from outside, so that nothing is known of kernels.
  [[nodiscard]] bool is_outside() const { return has_outside && work.kernels.empty(); }
  [[nodiscard]] bool is_all_summary() const {
    return recording.has_summary && !recording.kept_from;
  }
  /// Null if there is no such GPU.
  [[nodiscard]] const DeviceRow* device(DeviceId id) const {
    const auto found = std::ranges::lower_bound(devices, id, {}, &DeviceRow::id);
    return found != devices.end() && found->id == id ? &*found : nullptr;
  }
  /// On AMD GPUs a range may come from ROCTx or from PyTorch.
  [[nodiscard]] const char* range_term() const { return amd_only ? "range" : "NVTX range"; }

  /// Those of the row's group. Where its size is unknown, any of the job's may be in it.
  [[nodiscard]] std::size_t untraced_ranks(const CollectiveRow& row) const {
    return row.group_size ? row.untraced_ranks() : missing_ranks.size();
  }

  // These add to the rows of the same kind.
  void add(const std::vector<TransferRow>& more);
  void add(const std::vector<LossRow>& more);
  /// Without a world size, only gaps between the ranks that are there can be told.
  void find_missing_ranks(std::uint32_t world_size);
};

}  // namespace utilyze
