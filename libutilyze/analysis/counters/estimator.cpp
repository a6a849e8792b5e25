#include "analysis/counters/estimator.h"

#include <algorithm>
#include <future>

#include "analysis/counters/clock_dip.h"
#include "analysis/counters/metric_fit.h"

namespace utilyze::analysis {
namespace {

// Thresholds on the share of its prior variance that the samples remove from a subject's best
// metric. Two kernels that always run together reach a half.
constexpr double kMinLearned = 0.05;
constexpr double kSeparatedLearned = 0.6;
constexpr double kHarmlessError = 5;

/// From this many cells on, each metric is solved on its own thread.
constexpr Eigen::Index kMinCellsForThreads = 32;

// Where shapes scatter this much around their pools, they are solved one by one as well. That
// solution is taken if it leaves this many times less unexplained.
constexpr double kMaxScatter = 0.4;
constexpr double kFarBetter = 4;

struct Solution {
  Solution(Problem problem, const MetricTable& table);

  [[nodiscard]] double unexplained() const {
    return std::ranges::max(fits, {}, &MetricFit::unexplained).unexplained;
  }

  std::vector<MetricFit> fits;  // By metric.
  std::vector<Layout::Reading> readings;
};

Solution::Solution(Problem problem, const MetricTable& table) : fits(table.keys().size()) {
  const Eigen::Index size = problem.layout.weights.size();
  Eigen::ArrayXd tensor = Eigen::ArrayXd::Zero(size);  // From 0 to 1.
  const auto fit = [&](std::size_t metric) {
    const Eigen::VectorXd clocks = 1 - problem.clock_dip.of_metric(metric) * tensor;
    fits[metric] = fit_metric(problem, metric, table.keys()[metric], clocks);
  };
  fit(kTensorNumber);
  tensor = fits[kTensorNumber].values / 100;
  // That gave the activity times its own clock, which depends on the activity.
  if (const double dip = problem.clock_dip.of_activity; dip > 0) {
    tensor = (2 * tensor / (1 + (1 - 4 * dip * tensor).sqrt())).min(1);
    fit(kTensorNumber);
  }
  const auto policy = size >= kMinCellsForThreads ? std::launch::async | std::launch::deferred
                                                  : std::launch::deferred;
  std::vector<std::future<void>> running;
  for (std::size_t metric = 0; metric < fits.size(); ++metric) {
    if (metric != kTensorNumber) {
      running.push_back(std::async(policy, fit, metric));
    }
  }
  std::ranges::for_each(running, &std::future<void>::get);
  readings = std::move(problem.layout.readings);
}

Solution best_solution(const SampleMixer& mixer, const MetricTable& table, Clocking clocking) {
  Solution pooled({mixer, Pooling::kWhereWanted, clocking}, table);
  if (std::ranges::any_of(pooled.fits,
                          [](const MetricFit& fit) { return fit.scatter > kMaxScatter; })) {
    Solution apart({mixer, Pooling::kWhereUnavoidable, clocking}, table);
    if (kFarBetter * apart.unexplained() < pooled.unexplained()) {
      return apart;
    }
  }
  return pooled;
}

/// One subject's value of one metric; nothing if any of its parts has none.
std::optional<GroupEstimate> combine(std::span<const Layout::Part> parts, const MetricFit& fit) {
  GroupEstimate sum;
  for (const Layout::Part& part : parts) {
    const std::optional<GroupEstimate>& group = fit.groups[part.group];
    if (!group) {
      return std::nullopt;
    }
    sum.estimate.pct += part.weight * std::min(part.scale * group->estimate.pct, 100.0);
    sum.estimate.error += part.weight * part.scale * group->estimate.error;
    sum.learned += part.weight * group->learned;
  }
  return sum;
}

/// An active SM holds most of a block's warps. Far fewer come from a neighbour's uneven end.
void withhold_impossible_warps(SubjectEstimate& subject, const Geometry& geometry) {
  constexpr double kMinShareOfABlock = 0.25;
  const std::optional<Estimate>& sm = subject.metrics[built_in_number(metric::kSmActive)];
  std::optional<Estimate>& warps = subject.metrics[built_in_number(metric::kWarpsActive)];
  if (const std::optional<Occupancy>& fits = geometry.occupancy;
      sm && warps && fits &&
      warps->pct <
          kMinShareOfABlock * (sm->pct - sm->error) / 100 * fits->pct / fits->blocks_per_sm) {
    warps.reset();
  }
}

SubjectEstimate estimate_of(std::span<const Layout::Part> parts, const Solution& solution,
                            const Geometry& geometry, const MetricTable& table) {
  SubjectEstimate subject{.metrics = std::vector<std::optional<Estimate>>(solution.fits.size())};
  double learned = 0;
  double widest = 0;
  for (std::size_t metric = 0; metric < solution.fits.size(); ++metric) {
    if (const std::optional<GroupEstimate> sum = combine(parts, solution.fits[metric])) {
      // A pool's bound is that of its largest shape.
      const double bound = geometry.bound(table.keys()[metric]).value_or(100);
      subject.metrics[metric] = {std::min(sum->estimate.pct, bound), sum->estimate.error};
      learned = std::max(learned, sum->learned);
      widest = std::max(widest, sum->estimate.error);
    }
  }
  withhold_impossible_warps(subject, geometry);
  subject.inseparable = learned < kSeparatedLearned && widest > kHarmlessError;
  if (learned < kMinLearned) {
    std::ranges::fill(subject.metrics, std::nullopt);
  }
  return subject;
}

}  // namespace

std::vector<SubjectEstimate> estimate(const SampleMixer& mixer, const MetricTable& table,
                                      Clocking clocking) {
  std::vector<SubjectEstimate> estimates(mixer.subjects().size());
  if (mixer.equations().equated_ns() == 0) {
    return estimates;
  }
  const Solution solution = best_solution(mixer, table, clocking);
  for (const Layout::Reading& reading : solution.readings) {
    estimates[reading.subject] =
        estimate_of(reading.parts, solution, mixer.subjects()[reading.subject].geometry, table);
    estimates[reading.subject].pooled = reading.is_pooled;
  }
  return estimates;
}

}  // namespace utilyze::analysis
