// Records running processes from this one. It loads nothing into them, and never stops them.
#pragma once

#include <chrono>
#include <functional>
#include <span>

#include "base/worker.h"
#include "outside/targets.h"

namespace utilyze::outside {

struct RecordingOptions {
  Clock::duration length{};
  /// Without them, the GPU's counters stay free, and NVML alone is asked.
  bool takes_counters = true;
  std::chrono::nanoseconds look_period = std::chrono::milliseconds(1);
  double share_of_core = 0.13;  ///< The most that the looks at threads take.
  /// Called each second, while no output is in use.
  std::function<void()> flush{};
};

/// Gives each target's records to its visitor, one at a time. It ends early once `stop` is raised,
/// or all targets have ended.
void record(std::span<const Target> targets, std::span<Visitor* const> outputs,
            const RecordingOptions& options, const Signal& stop);

}  // namespace utilyze::outside
