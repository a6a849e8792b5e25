#include "analysis/counters/clock_dip.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/counters/cell_equations.h"

namespace utilyze::analysis {
namespace {

constexpr std::array kSmCycleMetrics{metric::kSmActive, metric::kWarpsActive, metric::kTensorActive,
                                     metric::kIssueActive};
constexpr int kDipSteps = 22;
constexpr double kDipStep = 0.01;
/// By products' FLOPs and their tensor activity, the clock itself falls by about this much.
constexpr double kMaxDipOfActivity = 0.1;
/// The metrics' misfits must fall to this share, on average.
constexpr double kClearlyBetter = 0.95;
/// The fit needs a dense factorisation.
constexpr Eigen::Index kMaxUnknownsForDip = 1500;
constexpr double kMinRowsPerUnknown = 2;
constexpr double kRidge = 1e-6;
/// Per sample, in points squared: what rounding alone leaves.
constexpr double kRoundingNoise = 1e-3;

/// What least squares leaves of one metric's samples, as a quadratic in the dip.
class Misfit {
 public:
  Misfit(const NormalEquations::Side& side, const Layout& layout,
         const Eigen::LLT<Eigen::MatrixXd>& gram, double rows)
      : side_(side), floor_(kRoundingNoise * rows) {
    plain_ = gram.matrixL().solve(cell_products(side, layout, 0));
    slope_ = gram.matrixL().solve(cell_products(side, layout, 1)) - plain_;
  }

  /// Relative to the samples' size, since a dip shrinks the samples and their noise with them.
  [[nodiscard]] double at(double dip) const {
    const double squares = side_.squares_at(dip);
    const double left = std::max(squares - (plain_ + dip * slope_).squaredNorm(), 0.0);
    return (left + floor_) / (squares + floor_);
  }

 private:
  const NormalEquations::Side& side_;
  double floor_;
  Eigen::VectorXd plain_;
  Eigen::VectorXd slope_;
};

double best_dip(const std::vector<Misfit>& misfits) {
  double best = 0;
  double least = kClearlyBetter;
  for (int step = 1; step <= kDipSteps; ++step) {
    double product = 1;
    for (const Misfit& misfit : misfits) {
      product *= misfit.at(step * kDipStep) / misfit.at(0);
    }
    if (const double mean = std::pow(product, 1.0 / static_cast<double>(misfits.size()));
        mean < least) {
      best = step * kDipStep;
      least = mean;
    }
  }
  return best;
}

}  // namespace

ClockDip find_clock_dip(const SampleMixer& mixer, const Layout& layout, double throttling) {
  const auto& sets = mixer.equations().by_metrics();
  const auto& [mask, sums] =
      *std::ranges::max_element(sets, {}, [](const auto& set) { return set.second.rows(); });
  const auto rows = static_cast<double>(sums.rows());
  const Eigen::Index size = layout.weights.size();
  if (size > kMaxUnknownsForDip || rows < kMinRowsPerUnknown * static_cast<double>(size) ||
      std::ranges::any_of(
          sets, [](const auto& set) { return (set.first & mask_of(kTensorNumber)) == 0; })) {
    return {};
  }
  Eigen::MatrixXd gram = cell_gram(sums, layout);
  gram.diagonal().array() += kRidge;
  const Eigen::LLT<Eigen::MatrixXd> factor(gram);
  std::vector<Misfit> misfits;
  for (const std::string_view key : kSmCycleMetrics) {
    if (const std::size_t metric = built_in_number(key); (mask & mask_of(metric)) != 0) {
      misfits.emplace_back(sums.sides()[place_in(mask, metric)], layout, factor, rows);
    }
  }
  const double dip = factor.info() == Eigen::Success ? best_dip(misfits) : 0;
  // A clock that a power cap has lowered already need not dip as far.
  return {dip, std::max(std::min(dip, kMaxDipOfActivity) - throttling, 0.0)};
}

}  // namespace utilyze::analysis
