// Estimates what tracing cost the program, from its kernels alone. A launch costs the host
// microseconds, but that shows only where the GPU then waited for it.
#pragma once

#include <utilyze/records.h>

#include <algorithm>

namespace utilyze::capture {

/// The rates are from paired runs on Hopper: docs/overhead.md has them.
class CostMeter {
 public:
  /// In about the order in which they ran.
  void add(const Kernel& kernel) {
    const bool is_new_launch = kernel.graph == 0 || kernel.correlation != correlation_;
    if (is_new_launch && last_end_ != 0) {
      waited_ns_ = std::max(
          static_cast<double>(kernel.start - std::min(kernel.start, last_end_)) - kQueuedGapNs,
          0.0);
    }
    const double on_host = std::min(waited_ns_, kernel.graph == 0 ? kLaunchNs : kNodeNs);
    waited_ns_ -= on_host;
    tracing_ns += kKernelNs + on_host;
    attached_ns += kAttachedShareOfKernel * kKernelNs +
                   (kernel.graph == 0 ? kAttachedShareOfLaunch : kAttachedShareOfNode) * on_host;
    busy_ns += static_cast<double>(kernel.end - std::clamp(last_end_, kernel.start, kernel.end));
    last_end_ = std::max(last_end_, kernel.end);
    correlation_ = kernel.correlation;
  }

  /// Holding the counters slows a busy GPU by this share.
  static constexpr double kCountersShare = 0.01;
  /// The program stalls this long when CUPTI is attached and detached.
  static constexpr double kAttachNs = 3e6;

  double tracing_ns = 0;
  double attached_ns = 0;  ///< The part of that which CUPTI costs even while it records nothing.
  double busy_ns = 0;

 private:
  static constexpr double kQueuedGapNs = 2000;
  static constexpr double kLaunchNs = 4000;
  static constexpr double kNodeNs = 700;
  static constexpr double kKernelNs = 400;
  static constexpr double kAttachedShareOfLaunch = 0.45;
  static constexpr double kAttachedShareOfNode = 0.25;
  static constexpr double kAttachedShareOfKernel = 0.2;

  Time last_end_ = 0;
  std::uint64_t correlation_ = 0;
  double waited_ns_ = 0;
};

}  // namespace utilyze::capture
