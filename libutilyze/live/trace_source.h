// A GPU's counters and a process's kernels and steps, from a window of a growing trace.
#pragma once

#include <vector>

#include "live/snapshot.h"
#include "live/trace_tail.h"

namespace utilyze::live {

/// The mean of the newest samples, over `span`. Fails if they have stopped coming.
Result<Readings> recent_counters(TraceTail& trace, DeviceId device, Time span, Time now);

struct WindowAnalysis {
  std::vector<RecentKernel> kernels{};  ///< Largest share of the time first.
  std::vector<RecentLoop> loops{};      ///< The main one first, and one of each kind.
  bool lacks_names = false;  ///< The search for some has not ended, so there are no loops.
};

struct WindowOptions {
  bool with_samples = true;  ///< Without them, kernels get only the bounds that launches allow.
  bool with_steps = true;
};

/// The report's analysis of the kernels that ended within the window.
WindowAnalysis analyse_window(TraceTail& trace, const Device& device, const Window& window,
                              const WindowOptions& options);

/// The steps of a burst that was taken from outside.
WindowAnalysis analyse_outside(TraceTail& trace, const Device& device, const Window& window);

}  // namespace utilyze::live
