#include "analysis/counters/metric_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/counters/priors.h"
#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

using Eigen::Index;
using Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;

// Each round takes the noise and the priors' widths from the last one's fit, until the noise
// settles.
constexpr int kMinRounds = 3;
constexpr int kMaxRounds = 8;
constexpr double kFirstNoise = 4;  // Variances, in points squared.
constexpr double kMinNoise = 0.01;
// Most of the misfit repeats with every step of a program, so it does not average out: samples
// count a third each.
constexpr double kNoiseInflation = 3;
/// A prior that the data contradicts is widened by this share of the squared distance.
constexpr double kSurpriseShare = 0.5;
/// A contour only approximates the real one, so this share of what it changes may be wrong.
constexpr double kContourDoubt = 0.25;
constexpr double kZ95 = 1.96;
/// The misfit says something of further samples only if this share of the rows is not used up.
constexpr double kMinFreeRows = 1.0 / 3;

// Shapes scatter around their pool by this share of the priors' spread, and by more if that
// explains a noise beyond the usual. Pools that add less variance than the last figure to a sample
// cannot be blamed for much.
constexpr double kUsualScatter = 0.1;
constexpr double kUsualNoise = 1;
constexpr double kMinPoolVariance = 20;

/// A shape with this many classes of durations serves many sizes.
constexpr Index kManySizes = 8;

/// One metric's part of some systems, added up.
class Sum {
 public:
  /// `system` must outlive this object. Its matrix can be large, and is not copied if it is the
  /// only one.
  void add(const CellSystem& system, std::size_t observation) {
    const CellSystem::Side& side = system.sides.at(observation);
    if (empty()) {
      gram_ = &system.gram;
      products_ = side.products;
    } else {
      summed_gram_ = *gram_ + system.gram;
      gram_ = &summed_gram_;
      products_ += side.products;
    }
    squares_ += side.squares;
  }

  [[nodiscard]] bool empty() const { return gram_ == nullptr; }
  [[nodiscard]] const Sparse& gram() const { return *gram_; }
  [[nodiscard]] const VectorXd& products() const { return products_; }
  [[nodiscard]] double misfit(const VectorXd& x) const {
    return squares_ - 2 * x.dot(products_) + quadratic_form(*gram_, x);
  }

 private:
  const Sparse* gram_ = nullptr;
  Sparse summed_gram_;
  VectorXd products_;
  double squares_ = 0;
};

/// Of the sampled time.
double pooled_share(const Layout& layout) {
  Mean pooled;
  for (Index i = 0; const Cell& cell : layout.cells) {
    pooled.add(layout.chain_at(i++).subject.is_pooled ? 1 : 0, cell.sampled_ns);
  }
  return pooled.value().value_or(0);
}

/// One metric's equations, and the estimates that follow from them. An unknown is a value times its
/// clock.
class Fit {
 public:
  Fit(const Problem& problem, std::size_t metric, std::string_view key, VectorXd clocks)
      : mixer_(problem.mixer),
        layout_(problem.layout),
        key_(key),
        throttling_(problem.clocking.throttling),
        clocks_(std::move(clocks)),
        size_(layout_.weights.size()),
        mean_(size_),
        spread_(size_),
        most_(size_),
        surprise_(size_) {
    for (const auto& [mask, equations] : problem.equations) {
      if ((mask & mask_of(metric)) != 0) {
        even_.add(equations.even, place_in(mask, metric));
        if (equations.contoured) {
          contoured_.add(*equations.contoured, place_in(mask, metric));
        }
        rows_ += equations.rows;
      }
    }
    const double work = rows_ > 0 ? even_.gram().sum() : 0;
    level_ = work > 0 ? even_.products().sum() / work : 0;
    for (Index i = 0; i < size_; ++i) {
      Prior prior = prior_of(key_, layout_.chain_at(i).subject, layout_.cells[i], level_);
      if (const std::optional<double> of_rated = problem.clocking.of_rated;
          metric == kTensorNumber && of_rated) {
        prior = with_sizes(prior, layout_.cells[i], *of_rated * clocks_[i]);
      }
      mean_[i] = prior.mean * clocks_[i];
      spread_[i] = prior.spread * clocks_[i];
      most_[i] = prior.most * clocks_[i];
      surprise_[i] = prior.is_firm ? 0 : kSurpriseShare;
    }
  }

  [[nodiscard]] MetricFit solve() const {
    MetricFit fit{std::vector<std::optional<GroupEstimate>>(layout_.groups.size())};
    fit.values.setZero(size_);
    if (rows_ == 0) {
      return fit;
    }
    const Sum& sum = contoured_.empty() ? even_ : contoured_;
    VectorXd x = mean_;
    VectorXd spread = spread_;
    double noise = kFirstNoise;
    BoxProblem problem;
    for (int round = 0; round < kMaxRounds; ++round) {
      const double previous_noise = noise;
      if (round > 0) {
        noise = std::max(sum.misfit(x) / rows_, kMinNoise);
        spread =
            (spread_.array().square() + surprise_.array() * (x - mean_).array().square()).sqrt();
      }
      problem = pose(sum, noise, spread);
      if (round + 1 == kMaxRounds || (round + 1 >= kMinRounds && noise > 0.8 * previous_noise)) {
        minimise(problem, x);
        break;
      }
      approach(problem, x);
    }
    const std::vector<double> variances =
        refine_with_variances(problem, layout_.groups, layout_.weights, x);
    VectorXd if_even = x;
    if (!contoured_.empty()) {
      minimise(pose(even_, noise, spread), if_even);
    }
    const double free_rows = rows_ - static_cast<double>(size_);
    fit.unexplained = free_rows > kMinFreeRows * rows_ ? std::max(sum.misfit(x), 0.0) / free_rows
                                                       : std::numeric_limits<double>::infinity();
    fit.scatter = scatter(noise);
    fit.values = x;
    const VectorXd diagonal = even_.gram().diagonal();
    for (std::size_t g = 0; g < variances.size(); ++g) {
      const Group& group = layout_.groups[g];
      const Layout::Chain& chain = layout_.chain_at(group.first);
      if (diagonal.segment(chain.unknowns.first, chain.unknowns.size).sum() > 0) {
        Estimate estimate = summarise(group, x, if_even, diagonal, variances[g]);
        if (chain.subject.is_pooled) {
          estimate.error = std::hypot(estimate.error, kZ95 * spread_[group.first] *
                                                          std::hypot(fit.scatter, doubts_.scatter));
        }
        fit.groups[g] = {estimate, 1 - variances[g] / prior_variance(group)};
      }
    }
    return fit;
  }

 private:
  /// Shapes that differ from their pool leave a misfit, so the misfit limits how far they can.
  [[nodiscard]] double scatter(double noise) const {
    double variance = 0;  // In a sample, if they differed by as much as their priors allow.
    for (Index i = 0; i < size_; ++i) {
      if (layout_.chain_at(i).subject.is_pooled) {
        variance += layout_.cells[i].pure_ns * spread_[i] * spread_[i];
      }
    }
    variance /= mixer_.equations().equated_ns();
    return variance == 0
               ? 0
               : std::sqrt(kUsualScatter * kUsualScatter +
                           std::max(noise - kUsualNoise, 0.0) / (variance + kMinPoolVariance));
  }

  /// How alike a cell is expected to be to the next shorter one of its subject.
  [[nodiscard]] double likeness(Index i) const {
    const double ratio =
        mean_duration_us(layout_.cells[i]) / mean_duration_us(layout_.cells[i - 1]);
    return 0.98 * std::pow(ratio, -0.25);
  }

  /// A subject's cells form a Markov chain along their durations, whose precision is tridiagonal.
  [[nodiscard]] BoxProblem pose(const Sum& sum, double noise, const VectorXd& spread) const {
    const double inflation = kNoiseInflation * (1 + doubts_.repetition * pooled_);
    const double trust = 1 / (noise * inflation * (1 + rows_ / kSaturatingSamples));
    VectorXd diagonal = VectorXd::Zero(size_);
    VectorXd between = VectorXd::Zero(size_);
    for (const Layout::Chain& chain : layout_.chains) {
      const Group& group = chain.unknowns;
      diagonal[group.first] = std::pow(spread[group.first], -2);
      for (Index i = group.first + 1; i < group.first + group.size; ++i) {
        const double rho = likeness(i);
        const double own = 1 / (spread[i] * std::sqrt(1 - rho * rho));
        const double before = -own * rho * spread[i] / spread[i - 1];
        diagonal[i] = own * own;
        diagonal[i - 1] += before * before;
        between[i] = own * before;
      }
    }
    VectorXd side = trust * sum.products() + diagonal.cwiseProduct(mean_);
    for (Index i = 1; i < size_; ++i) {
      side[i] += between[i] * mean_[i - 1];
      side[i - 1] += between[i] * mean_[i];
    }
    return {&sum.gram(), trust, diagonal, between, side, most_};
  }

  [[nodiscard]] double prior_variance(const Group& group) const {
    double variance = 0;
    double earlier = 0;  // The earlier cells' parts, each times its correlation with this one.
    for (Index i = group.first; i < group.first + group.size; ++i) {
      const double part = layout_.weights[i] * spread_[i];
      earlier *= i > group.first ? likeness(i) : 0;
      variance += part * (part + 2 * earlier);
      earlier += part;
    }
    return variance;
  }

  [[nodiscard]] Estimate summarise(const Group& group, const VectorXd& x, const VectorXd& if_even,
                                   const VectorXd& diagonal, double variance) const {
    const double sample_ns = mixer_.equations().mean_sample_ns();
    double value = 0;
    double correction = 0;
    double ceiling = 0;
    double systematic = 0;
    double of_sizes = 0;
    double of_pools = 0;
    for (Index i = group.first; i < group.first + group.size; ++i) {
      const double weight = layout_.weights[i] / clocks_[i];
      value += weight * x[i];
      correction += weight * (x[i] - if_even[i]);
      // No neighbour is negative, so a cell is at most what it would be with its samples to itself.
      const double own = diagonal[i];
      ceiling += weight * (own > 0 ? std::min(most_[i], even_.products()[i] / own) : most_[i]);
      systematic +=
          layout_.weights[i] * systematic_error(key_, layout_.chain_at(i).subject, layout_.cells[i],
                                                x[i] / clocks_[i], level_, sample_ns);
      const double mixed = weight * mixed_share(layout_.cells[i], sample_ns);
      of_sizes += mixed * many_sizes_error(key_, layout_.cells[i], x[i], most_[i]);
      of_pools += mixed * doubts_.spill * pooled_ * most_[i];
    }
    const double statistical =
        std::min(kZ95 * std::sqrt(variance) / clocks_.segment(group.first, group.size).minCoeff(),
                 std::max(value, ceiling - value));
    return {value, std::hypot(std::hypot(statistical, of_pools), systematic,
                              std::hypot(kContourDoubt * correction,
                                         group.size >= kManySizes ? of_sizes : 0,
                                         throttling_error(key_, value, throttling_)))};
  }

  const SampleMixer& mixer_;
  const Layout& layout_;
  std::string_view key_;
  double throttling_;
  VectorXd clocks_;
  Index size_;
  Sum even_;
  Sum contoured_;
  double rows_ = 0;
  double level_ = 0;
  double pooled_ = pooled_share(layout_);
  PoolDoubts doubts_ = pool_doubts_of(key_);
  VectorXd mean_;
  VectorXd spread_;
  VectorXd most_;
  VectorXd surprise_;
};

}  // namespace

Problem::Problem(const SampleMixer& samples, Pooling pooling, Clocking its_clocking)
    : mixer(samples),
      layout(samples, pooling),
      clock_dip(find_clock_dip(samples, layout, its_clocking.throttling)),
      clocking(its_clocking) {
  for (const auto& [mask, sums] : mixer.equations().by_metrics()) {
    equations.try_emplace(mask, mixer, mask, layout, clock_dip);
  }
}

MetricFit fit_metric(const Problem& problem, std::size_t metric, std::string_view key,
                     const VectorXd& clocks) {
  return Fit(problem, metric, key, clocks).solve();
}

}  // namespace utilyze::analysis
