// The one model of what tracing costs the program. A launch costs the host microseconds, but that
// shows only where the GPU then waited for it. docs/overhead.md has the rates, which are Hopper's.
#pragma once

#include <utilyze/records.h>

#include <algorithm>
#include <cstdint>

namespace utilyze {

struct TracingRates {
  std::uint64_t queued_gap_ns = 0;  ///< So much lies even between kernels that were queued.
  // What tracing adds to the host's time for a launch, and for a node of a graph.
  std::uint64_t launch_ns = 0;
  std::uint64_t node_ns = 0;

  /// How long the GPU waited for the host.
  [[nodiscard]] constexpr std::uint64_t waiting_in(std::uint64_t gap_ns) const {
    return gap_ns - std::min(gap_ns, queued_gap_ns);
  }
  [[nodiscard]] constexpr std::uint64_t tracing_in(std::uint64_t waiting_ns, bool in_graph) const {
    return std::min(waiting_ns, in_graph ? node_ns : launch_ns);
  }
};

// The rates depend on the program and on what is recorded. A finding goes by the least, so that it
// hides no problem, and a budget by the most.
inline constexpr TracingRates kLeastRates{1000, 1400, 0};
inline constexpr TracingRates kMostRates{2000, 4000, 700};

/// The cost of a burst, from its kernels alone.
class CostMeter {
 public:
  /// In about the order in which they ran.
  void add(const Kernel& kernel) {
    const bool in_graph = kernel.graph != 0;
    if ((!in_graph || kernel.correlation != correlation_) && last_end_ != 0) {
      waiting_ns_ = kMostRates.waiting_in(kernel.start - std::min(kernel.start, last_end_));
    }
    const std::uint64_t on_host_ns = kMostRates.tracing_in(waiting_ns_, in_graph);
    waiting_ns_ -= on_host_ns;
    const auto on_host = static_cast<double>(on_host_ns);
    tracing_ns += kKernelNs + on_host;
    attached_ns += kAttachedShareOfKernel * kKernelNs +
                   (in_graph ? kAttachedShareOfNode : kAttachedShareOfLaunch) * on_host;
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
  static constexpr double kKernelNs = 400;
  static constexpr double kAttachedShareOfLaunch = 0.45;
  static constexpr double kAttachedShareOfNode = 0.25;
  static constexpr double kAttachedShareOfKernel = 0.2;

  Time last_end_ = 0;
  std::uint64_t correlation_ = 0;
  std::uint64_t waiting_ns_ = 0;
};

}  // namespace utilyze
