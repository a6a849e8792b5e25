// What one process's driving thread tells of a GPU that was watched from outside.
#pragma once

#include <span>
#include <vector>

#include "analysis/outside/gpu_timeline.h"
#include "analysis/outside/thread_span.h"
#include "analysis/stacks/stack_table.h"

namespace utilyze::analysis {

struct DriverResult {
  std::vector<LoopRow> loops;  ///< The main one first.
  Gaps gaps;
  StackSums idle;
};

/// The gaps and the idle time count `weight` times, as processes that share a GPU share its gaps.
DriverResult analyse_driver(const GpuTimeline& gpu, std::span<const ThreadSpan> spans,
                            std::span<const Extent> windows, const Stacks& stacks,
                            const StackTable& table, bool is_coarse, double weight);

}  // namespace utilyze::analysis
