// Finds the steps of a program from looks at its thread, or else from its GPU's readings.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/outside/gpu_timeline.h"
#include "analysis/outside/thread_span.h"
#include "analysis/stacks/stack_table.h"
#include "profile/steps.h"

namespace utilyze::analysis {

struct SampledLoop {
  LoopKind kind = LoopKind::kStep;
  StackId at = 0;           ///< The line with which each pass begins, if one is known.
  std::vector<Time> marks;  ///< In order. Two that lie in different windows make no pass.
};

struct StepEvidence {
  std::span<const ThreadSpan> spans;
  std::span<const Extent> windows;
  const Stacks& stacks;
  const StackTable& table;
  bool knows_work = false;
  /// The GPU's busy time between two instants or, if that is unknown, all the time.
  std::function<double(Time, Time)> work;
};

/// The main one first. A step is the shortest loop whose passes each have their share of the GPU's
/// work, or several of those if an optimiser runs only after several.
std::vector<SampledLoop> loops_in_stacks(const StepEvidence& evidence);

/// For a program without stacks: a pass begins after each gap, if those come evenly.
std::vector<SampledLoop> loops_in_readings(const GpuTimeline& gpu, const StepEvidence& evidence);

}  // namespace utilyze::analysis
