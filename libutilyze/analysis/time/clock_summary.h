// A device's clocks and power while it worked.
#pragma once

#include <optional>

#include "analysis/counters/shape_counters.h"
#include "base/arithmetic.h"
#include "profile/device.h"

namespace utilyze::analysis {

/// Each reading stands for the busy time since the one before it, and the last also for the rest.
class ClockSummary {
 public:
  /// In time order. `busy_ns` is the device's so far.
  void add(const ClockReading& reading, std::uint64_t busy_ns);

  /// Empty without readings, or without busy time.
  std::optional<Clocks> finish(std::uint64_t busy_ns);

  [[nodiscard]] std::optional<double> mean_sm_mhz() const { return sm_mhz_.value(); }
  /// How far the highest SM clock that was read lies above the mean one: 0.25 for a quarter. It is
  /// 0 where that is unknown.
  [[nodiscard]] double throttling() const {
    const double mean = sm_mhz_.value().value_or(0);
    return mean > 0 ? highest_sm_mhz_ / mean - 1 : 0;
  }

 private:
  std::optional<ClockReading> last_;
  std::uint64_t counted_ns_ = 0;
  Mean sm_mhz_;
  std::uint32_t highest_sm_mhz_ = 0;
  Mean memory_mhz_;
  Mean power_w_;
  Mean power_limit_w_;
  Mean throttled_pct_;
  std::uint32_t reasons_ = 0;
};

}  // namespace utilyze::analysis
