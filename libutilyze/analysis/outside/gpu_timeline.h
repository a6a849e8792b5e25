// How busy a GPU was over time, from readings that were taken outside the program.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "profile/counters.h"
#include "profile/recording.h"

namespace utilyze::analysis {

/// A PM sample, or one of NVML's means.
struct GpuReading {
  /// Empty unless `metrics` has `busy_key`.
  static std::optional<GpuReading> of(Time start, Time end, std::span<const MetricValue> metrics,
                                      std::string_view busy_key);

  Time start = 0;
  Time end = 0;
  float idle = 0;                                    ///< From 0 to 1.
  std::array<float, metric::kBuiltIn.size()> pct{};  ///< Negative if it is unknown.
};

class GpuTimeline {
 public:
  /// In nanoseconds. Within a reading, each is taken to be spread evenly.
  struct Sums {
    double known = 0;
    double idle = 0;
    double empty = 0;   ///< Of the idle time: in readings with no work at all.
    double choppy = 0;  ///< Of the idle time: among readings that all have both work and gaps.
    double sm_known = 0;
    double sm_active = 0;  ///< Times percent.

    void add(const Sums& more, double factor);
  };

  /// Keeps what lies in `windows`, which are in order and apart. Several traces may hold a reading.
  GpuTimeline(std::vector<GpuReading> readings, std::span<const Extent> windows);

  [[nodiscard]] Sums between(Time start, Time end) const;
  [[nodiscard]] const Sums& total() const { return before_.back(); }
  [[nodiscard]] const std::vector<GpuReading>& readings() const { return readings_; }
  [[nodiscard]] Counters counters() const;

 private:
  [[nodiscard]] Sums until(Time time) const;

  std::vector<GpuReading> readings_;
  std::vector<Sums> before_{Sums{}};  // Each reading, and the end.
};

}  // namespace utilyze::analysis
