// The cost of a burst, from its kernels alone.
#pragma once

#include <utilyze/records.h>

#include <algorithm>
#include <cstdint>

#include "trace/tracing_cost.h"

namespace utilyze::capture {

class CostMeter {
 public:
  CostMeter() { cost_.set_own(); }

  /// In about the order in which they ran.
  void add(const Kernel& kernel) {
    const Time gap = last_.end == 0 ? 0 : kernel.start - std::min(kernel.start, last_.end);
    cost_.add_wait();  // Waits are unknown here, so any launch may follow one.
    if (kernel.graph == 0) {
      cost_.add_launch(gap, kernel.start - std::min(kernel.start, last_.start), true);
    } else {
      if (kernel.correlation != last_.correlation) {
        in_replays_ns_ += static_cast<double>(cost_.add_replay(gap, std::nullopt));
      }
      cost_.add_node();
    }
    busy_ns += static_cast<double>(kernel.end - std::clamp(last_.end, kernel.start, kernel.end));
    last_ = {.start = kernel.start,
             .end = std::max(last_.end, kernel.end),
             .correlation = kernel.correlation};
  }

  [[nodiscard]] double tracing_ns() const { return cost_.on_host_ns + cost_.on_gpu_ns; }
  /// The part of that which CUPTI costs even while it records nothing.
  [[nodiscard]] double attached_ns() const {
    return kAttachedShareOnGpu * cost_.on_gpu_ns + kAttachedShareOfReplay * in_replays_ns_ +
           kAttachedShareOfLaunch * (cost_.on_host_ns - in_replays_ns_);
  }

  /// The program stalls this long when CUPTI is attached and detached.
  static constexpr double kAttachNs = 3e6;

  double busy_ns = 0;

 private:
  static constexpr double kAttachedShareOfLaunch = 0.45;
  static constexpr double kAttachedShareOfReplay = 0.25;
  static constexpr double kAttachedShareOnGpu = 0.25;

  TracingCost cost_;
  Kernel last_;
  double in_replays_ns_ = 0;
};

}  // namespace utilyze::capture
