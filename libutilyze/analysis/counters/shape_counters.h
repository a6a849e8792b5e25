// All that is known of one shape's counters on one device.
#pragma once

#include <vector>

#include "analysis/counters/estimator.h"
#include "analysis/counters/geometry.h"
#include "profile/counter_sums.h"

namespace utilyze::analysis {

struct ShapeCounters {
  Geometry geometry;
  std::vector<Mean> exact{};  ///< By metric; may be shorter than their number.
  MeansByKey exact_means{};
  std::uint64_t measured_launches = 0;
  SubjectEstimate sampled{};

  /// For launches of that much time.
  [[nodiscard]] CounterSums sums(double total_ns) const;
};

}  // namespace utilyze::analysis
