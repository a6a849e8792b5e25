#include "analysis/estimator.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <future>

#include "analysis/box_solver.h"
#include "analysis/priors.h"

namespace utilyze::analysis {
namespace {

using Eigen::Index;
using Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;
using Triplets = std::vector<Eigen::Triplet<double>>;

// Each round takes the noise and the priors' widths from the last one's fit, until the noise
// settles.
constexpr int kFewestRounds = 3;
constexpr int kMostRounds = 8;
constexpr double kFirstNoise = 4;  // Variances, in points squared.
constexpr double kLeastNoise = 0.01;
// Most of the misfit repeats with every step of a program, so it does not average out: samples
// count a third each, and more than some thousands add nothing.
constexpr double kNoiseInflation = 3;
constexpr double kSaturatingSamples = 3000;
/// A prior that the data contradicts is widened by this share of the squared distance.
constexpr double kSurpriseShare = 0.5;
constexpr double kZ95 = 1.96;

// Thresholds on the share of its prior variance that the samples remove from a subject's best
// metric. Two kernels that always run together reach a half.
constexpr double kLeastLearned = 0.05;
constexpr double kSeparatedLearned = 0.6;
constexpr double kHarmlessError = 5;

/// From this many cells, each metric gets a thread. Those of a large problem take turns, as each
/// holds copies of its matrix.
constexpr Index kWorthThreads = 32;

/// The sampled cells, numbered so that each subject's are consecutive and by duration, and subjects
/// are in order of first launch.
struct Layout {
  explicit Layout(const SampleMixer& mixer) : position(mixer.cells().size()) {
    for (const Subject& subject : mixer.subjects()) {
      const auto first = static_cast<Index>(cells.size());
      const auto is_sampled = [&](auto cell) {
        return cell && mixer.cells()[*cell].sampled_ns > 0;
      };
      if (std::ranges::none_of(subject.cells, is_sampled)) {
        continue;
      }
      for (const std::optional<std::uint32_t>& cell : subject.cells) {
        if (cell) {
          position[*cell] = static_cast<Index>(cells.size());
          cells.push_back(&mixer.cells()[*cell]);
        }
      }
      groups.push_back({first, static_cast<Index>(cells.size()) - first});
    }
    weights.resize(static_cast<Index>(cells.size()));
    for (Index i = 0; i < weights.size(); ++i) {
      weights[i] = cells[i]->total_ns;
    }
    for (const Group& group : groups) {
      auto part = weights.segment(group.first, group.size);
      part /= part.sum();
    }
  }

  std::vector<Index> position;  // By cell.
  std::vector<const Cell*> cells;
  std::vector<Group> groups;
  VectorXd weights;  // Each cell's share of its subject's time.
};

/// It has an entry, if only a zero, wherever the priors do: on the diagonal and beside it.
Sparse gram_of(const NormalEquations& equations, const Layout& layout) {
  const auto size = static_cast<int>(layout.weights.size());
  Sparse lower(size, size);
  {
    Triplets entries;
    entries.reserve(equations.pairs() + 2 * layout.cells.size());
    equations.for_each_product([&](std::uint32_t row, std::uint32_t column, double sum) {
      const auto [left, below] = std::minmax(layout.position[row], layout.position[column]);
      entries.emplace_back(static_cast<int>(below), static_cast<int>(left), sum);
    });
    for (int i = 0; i < size; ++i) {
      entries.emplace_back(i, i, 0);
      entries.emplace_back(i, std::max(i - 1, 0), 0);
    }
    lower.setFromTriplets(entries.begin(), entries.end());
  }
  return lower.selfadjointView<Eigen::Lower>();
}

/// One metric's equations, and the estimates that follow from them.
class Fit {
 public:
  Fit(const SampleMixer& mixer, const Layout& layout, std::size_t metric)
      : mixer_(mixer),
        layout_(layout),
        metric_(metric),
        size_(layout.weights.size()),
        products_(VectorXd::Zero(size_)),
        mean_(size_),
        spread_(size_),
        most_(size_) {
    for (Index i = 0; i < size_; ++i) {
      const Prior prior = prior_of(metric, subject_at(i), *layout.cells[i]);
      mean_[i] = prior.mean;
      spread_[i] = prior.spread;
      most_[i] = prior.most;
    }
  }

  /// `gram` must outlive this object. It can be large, and is not copied if it is the only one.
  void add(const Sparse& gram, const NormalEquations::Side& side, std::uint64_t rows) {
    if (gram_ != nullptr) {
      summed_gram_ = *gram_ + gram;
    }
    gram_ = gram_ == nullptr ? &gram : &summed_gram_;
    for (std::size_t cell = 0; cell < side.products.size(); ++cell) {
      products_[layout_.position[cell]] += side.products[cell];
    }
    squares_ += side.squares;
    rows_ += static_cast<double>(rows);
  }

  /// Fills in this metric of `out`, and raises each subject's entry in `learned` to what it gained.
  void solve(std::vector<SubjectEstimate>& out, std::vector<double>& learned) const {
    if (rows_ == 0) {
      return;
    }
    VectorXd x = mean_;
    VectorXd spread = spread_;
    double noise = kFirstNoise;
    BoxProblem problem{*gram_, {}, most_};
    for (int round = 0; round < kMostRounds; ++round) {
      const double previous_noise = noise;
      if (round > 0) {
        noise =
            std::max((squares_ - 2 * x.dot(products_) + x.dot(*gram_ * x)) / rows_, kLeastNoise);
        spread = (spread_.array().square() + kSurpriseShare * (x - mean_).array().square()).sqrt();
      }
      const double trust = 1 / (noise * kNoiseInflation * (1 + rows_ / kSaturatingSamples));
      problem.hessian.coeffs() = trust * gram_->coeffs();
      problem.side = trust * products_;
      add_prior(spread, problem);
      if (round + 1 == kMostRounds ||
          (round + 1 >= kFewestRounds && noise > 0.8 * previous_noise)) {
        minimise(problem, x);
        break;
      }
      approach(problem, x);
    }
    const std::vector<double> variances =
        refine_with_variances(problem, layout_.groups, layout_.weights, x);
    const VectorXd diagonal = gram_->diagonal();
    for (std::size_t g = 0; g < variances.size(); ++g) {
      const Group& group = layout_.groups[g];
      const std::uint32_t subject = layout_.cells[group.first]->subject;
      if (diagonal.segment(group.first, group.size).sum() > 0) {
        out[subject].metrics[metric_] = summarise(group, x, diagonal, variances[g]);
        learned[subject] =
            std::max(learned[subject], 1 - variances[g] / prior_variance(group, spread));
      }
    }
  }

 private:
  [[nodiscard]] const Subject& subject_at(Index i) const {
    return mixer_.subjects()[layout_.cells[i]->subject];
  }

  /// How alike a cell is expected to be to the next shorter one of its subject.
  [[nodiscard]] double likeness(Index i) const {
    const double ratio =
        mean_duration_us(*layout_.cells[i]) / mean_duration_us(*layout_.cells[i - 1]);
    return 0.98 * std::pow(ratio, -0.25);
  }

  /// A subject's cells form a Markov chain along their durations, whose precision is tridiagonal.
  void add_prior(const VectorXd& spread, BoxProblem& problem) const {
    const auto add_precision = [&](Index row, Index column, double value) {
      problem.hessian.coeffRef(row, column) += value;
      problem.side[row] += value * mean_[column];
    };
    for (const Group& group : layout_.groups) {
      add_precision(group.first, group.first, std::pow(spread[group.first], -2));
      for (Index i = group.first + 1; i < group.first + group.size; ++i) {
        const double rho = likeness(i);
        const double own = 1 / (spread[i] * std::sqrt(1 - rho * rho));
        const double before = -own * rho * spread[i] / spread[i - 1];
        add_precision(i, i, own * own);
        add_precision(i - 1, i - 1, before * before);
        add_precision(i, i - 1, own * before);
        add_precision(i - 1, i, own * before);
      }
    }
  }

  [[nodiscard]] double prior_variance(const Group& group, const VectorXd& spread) const {
    double variance = 0;
    double earlier = 0;  // The earlier cells' parts, each times its correlation with this one.
    for (Index i = group.first; i < group.first + group.size; ++i) {
      const double part = layout_.weights[i] * spread[i];
      earlier *= i > group.first ? likeness(i) : 0;
      variance += part * (part + 2 * earlier);
      earlier += part;
    }
    return variance;
  }

  [[nodiscard]] Estimate summarise(const Group& group, const VectorXd& x, const VectorXd& diagonal,
                                   double variance) const {
    double value = 0;
    double ceiling = 0;
    double systematic = 0;
    for (Index i = group.first; i < group.first + group.size; ++i) {
      const double weight = layout_.weights[i];
      value += weight * x[i];
      // No neighbour is negative, so a cell is at most what it would be with its samples to itself.
      ceiling +=
          weight * (diagonal[i] > 0 ? std::min(most_[i], products_[i] / diagonal[i]) : most_[i]);
      systematic += weight * systematic_error(metric_, subject_at(i), *layout_.cells[i], x[i]);
    }
    const double statistical =
        std::min(kZ95 * std::sqrt(variance), std::max(value, ceiling - value));
    return {value, std::hypot(statistical, systematic)};
  }

  const SampleMixer& mixer_;
  const Layout& layout_;
  std::size_t metric_;
  Index size_;
  const Sparse* gram_ = nullptr;
  Sparse summed_gram_;
  VectorXd products_;
  double squares_ = 0;
  double rows_ = 0;
  VectorXd mean_;
  VectorXd spread_;
  VectorXd most_;
};

}  // namespace

std::vector<SubjectEstimate> estimate(const SampleMixer& mixer, std::size_t metric_count) {
  std::vector<SubjectEstimate> estimates(
      mixer.subjects().size(), {.metrics = std::vector<std::optional<Estimate>>(metric_count)});
  const Layout layout(mixer);
  if (layout.cells.empty()) {
    return estimates;
  }
  std::map<MetricMask, Sparse> grams;
  for (const auto& [mask, equations] : mixer.equations()) {
    Sparse gram = gram_of(equations, layout);
    grams[mask].swap(gram);  // Eigen would copy it.
  }
  const auto fit_metric = [&](std::size_t metric) {
    const MetricMask bit = 1U << metric;
    Fit fit(mixer, layout, metric);
    for (const auto& [mask, equations] : mixer.equations()) {
      if ((mask & bit) != 0) {
        fit.add(grams.at(mask), equations.side(std::popcount(mask & (bit - 1))), equations.rows());
      }
    }
    std::vector<double> learned(estimates.size());
    fit.solve(estimates, learned);
    return learned;
  };
  const bool side_by_side =
      layout.weights.size() >= kWorthThreads && layout.weights.size() <= kLargestExactProblem;
  std::vector<std::future<std::vector<double>>> fits;
  fits.reserve(metric_count);
  for (std::size_t metric = 0; metric < metric_count; ++metric) {
    fits.push_back(std::async(
        side_by_side ? std::launch::async | std::launch::deferred : std::launch::deferred,
        fit_metric, metric));
  }
  std::vector<double> learned(estimates.size());
  for (auto& fit : fits) {
    std::ranges::transform(learned, fit.get(), learned.begin(), std::ranges::max);
  }

  for (std::size_t subject = 0; subject < estimates.size(); ++subject) {
    auto& metrics = estimates[subject].metrics;
    estimates[subject].inseparable =
        learned[subject] < kSeparatedLearned &&
        std::ranges::any_of(
            metrics, [](const auto& value) { return value && value->error > kHarmlessError; });
    if (learned[subject] < kLeastLearned) {
      std::ranges::fill(metrics, std::nullopt);
    }
  }
  return estimates;
}

}  // namespace utilyze::analysis
