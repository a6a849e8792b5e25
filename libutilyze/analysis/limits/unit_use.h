// How near their peaks a kernel keeps the GPU's units, and which habits of its code cause that.
#pragma once

#include <optional>

#include "analysis/counters/geometry.h"
#include "profile/counters.h"
#include "profile/limits.h"

namespace utilyze::analysis {

/// The percentage of its peak that a unit can be kept at.
inline constexpr double kAttainable = 90;

/// The most that a value may be; 100 if it is unknown.
double top_of(const std::optional<Value>& value);

/// The units of the SMs count as far as the launch may use those SMs. A unit without a counter
/// counts as unused.
class UnitUse {
 public:
  UnitUse(const Counters& counters, const Geometry& geometry)
      : counters_(counters), geometry_(geometry) {}

  /// The unit nearest its peak, of those that are near.
  [[nodiscard]] std::optional<Bottleneck> saturated() const;

  /// The share of its time that a kernel needs for its busiest unit, apart from those relieved.
  [[nodiscard]] double share_without(std::initializer_list<Bottleneck> relieved) const;
  /// The same for DRAM and L2, which all SMs share.
  [[nodiscard]] double memory_share() const;

  /// The highest percentage of the whole device's peak that any counted unit may be at.
  [[nodiscard]] double top_pct() const;

  /// The most that removing a cause could gain, of `total_ns`; all 0 if none shows.
  [[nodiscard]] PotentialSavings causes(const Shape& shape, std::optional<Bottleneck> bottleneck,
                                        double total_ns) const;

 private:
  [[nodiscard]] double pct_of(std::string_view key) const;
  /// What a unit's counter may top out at.
  [[nodiscard]] double least_peak_pct(Bottleneck unit) const;
  [[nodiscard]] double last_wave_share() const;
  [[nodiscard]] bool has_bank_conflicts() const;
  /// The share of the fetched data that reaches a thread; 1 unless it is clearly less.
  [[nodiscard]] double delivered_share() const;
  /// The share of its passes through L1 that coalesced access would leave; 1 unless clearly less.
  [[nodiscard]] double needed_share_of_passes() const;

  const Counters& counters_;
  const Geometry& geometry_;
};

}  // namespace utilyze::analysis
