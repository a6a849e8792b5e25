// Solves the mixer's equations for each subject's own counters, with intervals.
#pragma once

#include <optional>
#include <vector>

#include "analysis/counters/sample_mixer.h"

namespace utilyze::analysis {

struct Estimate {
  double pct = 0;
  double error = 0;  ///< Half the width of a 95% interval.
};

struct SubjectEstimate {
  /// By metric. Empty where the samples say next to nothing, so that a value would be a guess.
  std::vector<std::optional<Estimate>> metrics;
  bool inseparable = false;
  bool pooled = false;  ///< It was solved together with other shapes of its kernel.
};

/// The SM clock while the device worked.
struct Clocking {
  double throttling = 0;  ///< How far the highest was above the mean: 0.25 for a quarter.
  std::optional<double> of_rated{};  ///< The mean, over the one at which the peak is rated.
};

/// By subject.
std::vector<SubjectEstimate> estimate(const SampleMixer& mixer, const MetricTable& table,
                                      Clocking clocking);

}  // namespace utilyze::analysis
