// How near their peaks a kernel keeps the GPU's units.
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
/// The least that it may be; 0 if it is unknown.
double bottom_of(const std::optional<Value>& value);

/// The units of the SMs count as far as the launch may use those SMs.
class UnitUse {
 public:
  UnitUse(const Counters& counters, const Geometry& geometry)
      : counters_(counters), geometry_(geometry) {}

  /// 0 for a unit without a counter.
  [[nodiscard]] double pct_of(std::string_view key) const;

  /// The unit nearest its peak, of those that are surely near.
  [[nodiscard]] std::optional<Bottleneck> saturated() const;
  /// Whether the caches and the other main units were counted, and all surely have room.
  [[nodiscard]] bool all_have_room() const;

  /// The share of its time that a kernel needs for its busiest unit, apart from those relieved.
  [[nodiscard]] double share_without(std::initializer_list<Bottleneck> relieved) const;
  /// The same for DRAM and L2, which all SMs share.
  [[nodiscard]] double memory_share() const;

  /// The highest percentage of the whole device's peak that a counted unit may be at, apart from
  /// those left out.
  [[nodiscard]] double top_pct(std::initializer_list<Bottleneck> left_out) const;

 private:
  /// What a unit's counter may top out at.
  [[nodiscard]] double least_peak_pct(Bottleneck unit) const;
  /// `pct` as a percentage of what the launch can reach of that counter.
  [[nodiscard]] double of_peak(std::string_view key, double pct) const;

  const Counters& counters_;
  const Geometry& geometry_;
};

}  // namespace utilyze::analysis
