// The part of `utilyze record` for the processes that are recorded from outside.
#pragma once

#include <span>

#include "outside/targets.h"
#include "utilyze/record/asked_process.h"

namespace utilyze::live {

/// Writes the traces of those `processes` that have one of the targets' pids and no channel, and
/// fills in what is known of each. `files` are theirs.
void record_from_outside(const std::vector<outside::Target>& targets,
                         std::span<AskedProcess> processes, std::span<Result<OutputFile>> files,
                         std::chrono::nanoseconds length, const Signal& stop);

}  // namespace utilyze::live
