// Numbers the metrics that are percentages of time, so that the solver can keep them in arrays.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/unit_counters.h"

namespace utilyze {

/// Bit n stands for the metric of number n.
using MetricMask = std::uint64_t;
inline constexpr std::size_t kMaxMetrics = 64;

constexpr MetricMask mask_of(std::size_t number) { return MetricMask{1} << number; }

/// Where a metric's value is among those of the metrics in `mask`.
constexpr std::size_t place_in(MetricMask mask, std::size_t number) {
  return std::popcount(mask & (mask_of(number) - 1));
}

/// A built-in metric has the same number in every table.
constexpr std::size_t built_in_number(std::string_view key) {
  return static_cast<std::size_t>(metric::find(key) - metric::kBuiltIn.data());
}

inline constexpr std::size_t kTensorNumber = built_in_number(metric::kTensorActive);

/// Whether a launch's geometry puts an upper bound on the metric.
constexpr bool is_bounded(std::string_view key) {
  return key == metric::kSmActive || key == metric::kWarpsActive;
}

class MetricTable {
 public:
  MetricTable() {
    for (const MetricInfo& info : metric::kBuiltIn) {
      keys_.emplace_back(info.key);
    }
  }

  /// Empty for any other kind of metric, and once the table is full.
  std::optional<std::size_t> number_of(std::string_view key) {
    const auto number = static_cast<std::size_t>(std::ranges::find(keys_, key) - keys_.begin());
    if (number == keys_.size()) {
      if (number == kMaxMetrics || !metric::is_share_of_time(key)) {
        return std::nullopt;
      }
      keys_.emplace_back(key);
    }
    return number;
  }

  /// By number.
  [[nodiscard]] const std::vector<std::string>& keys() const { return keys_; }

 private:
  std::vector<std::string> keys_;
};

}  // namespace utilyze
