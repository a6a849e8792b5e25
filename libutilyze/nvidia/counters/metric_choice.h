// Chooses sets of metrics that a chip can collect in one pass, which is all that we ever get:
// kernels are not replayed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "nvidia/counters/metric_set.h"

namespace utilyze::nvidia {

/// The first metric of every Range Profiler set: the length of the range, in nanoseconds.
inline constexpr std::string_view kRangeDuration = "gpu__time_duration.sum";

struct LeftOutMetric {
  static constexpr std::string_view kCode = "metric_left_out";

  [[nodiscard]] std::string message() const { return key + " is not collected: " + reason + "."; }

  std::string key;
  std::string reason;
};

struct MetricChoice {
  MetricSet set;
  /// The metrics that could not be had, except for optional ones.
  std::vector<LeftOutMetric> left_out;
};

/// The built-in metrics are chosen as if `extra` were empty, and the user's get the room that is
/// left. A name in `extra` without a suffix stands for its percentage of peak over elapsed time.
Result<MetricChoice> choose_metrics(const Api& api, CUpti_ProfilerType type,
                                    const std::string& chip, const std::vector<std::string>& extra);

/// Starts CUPTI's profiler, and chooses for the chip of `device`.
Result<MetricChoice> choose_device_metrics(const Api& api, CUpti_ProfilerType type, DeviceId device,
                                           const std::vector<std::string>& extra);

/// Sets that have all the keys of `narrow`, and share out as many unit counters as fit: at most one
/// set for the sampler, and three for the Range Profiler.
std::vector<MetricSet> choose_wide_sets(const Api& api, const MetricSet& narrow);

}  // namespace utilyze::nvidia
