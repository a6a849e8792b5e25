// Chooses sets of metrics that a chip can collect in one pass, which is all that we ever get:
// kernels are not replayed.
#pragma once

#include <optional>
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

/// The built-in metrics come first, and the user's get the room that is left. A name in `extra` is
/// the key of a unit counter, or CUPTI's name of a metric. Without a suffix, that stands for its
/// percentage of peak over elapsed time.
Result<MetricChoice> choose_metrics(const Api& api, CUpti_ProfilerType type,
                                    const std::string& chip, const std::vector<std::string>& extra);

/// Starts CUPTI's profiler, and chooses for the chip of `device`.
Result<MetricChoice> choose_device_metrics(const Api& api, CUpti_ProfilerType type, DeviceId device,
                                           const std::vector<std::string>& extra);

/// The sampler's default: the keys of `built_in`, and the unit counters that are cheap to decode.
MetricSet add_default_units(const Api& api, MetricSet built_in);

/// Whether the sampler may write records at the pace of the GPU's work, and not once a sample.
bool is_costly(const MetricSet& set);

struct CheaperSet {
  MetricSet set;
  std::vector<std::string> dropped;  ///< Keys.
};

/// What the sampler falls back to: the user's metrics go first, then a costly built-in one, then
/// the unit counters. Empty if there is nothing left to drop.
std::optional<CheaperSet> choose_cheaper_set(const Api& api, const MetricSet& set);

/// Up to three sets for the Range Profiler, which all have the metrics of `built_in`, and share out
/// as many unit counters as fit.
std::vector<MetricSet> choose_exact_sets(const Api& api, const MetricSet& built_in);

}  // namespace utilyze::nvidia
