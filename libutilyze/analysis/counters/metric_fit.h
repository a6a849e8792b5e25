// Solves one metric's equations for the groups of a layout.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/counters/cell_equations.h"
#include "analysis/counters/estimator.h"

namespace utilyze::analysis {

struct GroupEstimate {
  Estimate estimate;
  double learned = 0;  ///< The share of its prior variance that the samples remove.
};

struct MetricFit {
  /// By group. Empty for a group that no sample of this metric covers.
  std::vector<std::optional<GroupEstimate>> groups;
  /// The variance that the fit would leave in further samples, in points squared. It is infinite if
  /// there are too few samples to tell.
  double unexplained = 0;
  /// How far shapes may lie from their pool's value, as a share of their priors' spread.
  double scatter = 0;
  Eigen::VectorXd values{};  ///< By unknown, times its clock. All 0 if there are no samples.
};

/// What all metrics are solved from.
struct Problem {
  Problem(const SampleMixer& samples, Pooling pooling, Clocking its_clocking);

  const SampleMixer& mixer;
  Layout layout;
  ClockDip clock_dip;
  Clocking clocking;
  std::map<MetricMask, CellEquations> equations;
};

/// `clocks` gives each unknown the clock at which this metric counts, as a share of the highest.
MetricFit fit_metric(const Problem& problem, std::size_t metric, std::string_view key,
                     const Eigen::VectorXd& clocks);

}  // namespace utilyze::analysis
