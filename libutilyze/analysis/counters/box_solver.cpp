#include "analysis/counters/box_solver.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <limits>

#include <array>

namespace utilyze::analysis {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Entry = Eigen::SparseMatrix<double>::InnerIterator;

constexpr Index kBlockCore = 96;
constexpr Index kBlockMargin = 24;
constexpr double kSettled = 1e-3;
constexpr Index kSweepBudget = 100'000'000;  // Matrix entries visited.
constexpr Index kFewSweeps = 10;
constexpr Index kManySweeps = 300;
constexpr int kMaxActiveSets = 24;

/// A full column needs no indices. Several sums at once keep the processor from waiting for each.
double column_times(const Eigen::SparseMatrix<double>& matrix, Index column, const VectorXd& x) {
  constexpr Index kLanes = 8;
  const Index first = matrix.outerIndexPtr()[column];
  const Index count = matrix.outerIndexPtr()[column + 1] - first;
  const double* values = matrix.valuePtr() + first;
  const int* rows = matrix.innerIndexPtr() + first;
  using Lanes = Eigen::Array<double, kLanes, 1>;
  Lanes sums = Lanes::Zero();
  Index done = 0;
  for (; count == x.size() && done + kLanes <= count; done += kLanes) {
    sums += Lanes::Map(values + done) * Lanes::Map(x.data() + done);
  }
  std::array<double, 2> rest{};
  for (; done + 2 <= count; done += 2) {
    rest[0] += values[done] * x[rows[done]];
    rest[1] += values[done + 1] * x[rows[done + 1]];
  }
  return sums.sum() + rest[0] + rest[1] + (done < count ? values[done] * x[rows[done]] : 0);
}

/// Row `i` of the tridiagonal part, without its diagonal, times `x`.
double neighbours_times(const BoxProblem& problem, Index i, const VectorXd& x) {
  return (i > 0 ? problem.before[i] * x[i - 1] : 0) +
         (i + 1 < x.size() ? problem.before[i + 1] * x[i + 1] : 0);
}

/// Projected coordinate descent: cheap, and it finds most of the bounds that will be active.
void descend(const BoxProblem& problem, Index most_sweeps, VectorXd& x) {
  const VectorXd diagonal = problem.factor * problem.shared->diagonal() + problem.diagonal;
  const Index sweeps =
      std::clamp<Index>(kSweepBudget / (problem.shared->nonZeros() + 1), 10, most_sweeps);
  for (Index sweep = 0; sweep < sweeps; ++sweep) {
    double largest_step = 0;
    for (Index i = 0; i < x.size(); ++i) {
      const double slope = problem.factor * column_times(*problem.shared, i, x) +
                           problem.diagonal[i] * x[i] + neighbours_times(problem, i, x) -
                           problem.side[i];
      const double moved = std::clamp(x[i] - slope / diagonal[i], 0.0, problem.most[i]);
      largest_step = std::max(largest_step, std::abs(moved - x[i]));
      x[i] = moved;
    }
    if (largest_step < kSettled) {
      return;
    }
  }
}

/// The problem in some consecutive unknowns, with the others held where they are.
class Block {
 public:
  Block(const BoxProblem& problem, const VectorXd& x, Index first, Index size)
      : hessian_(MatrixXd::Zero(size, size)),
        side_(problem.side.segment(first, size)),
        most_(problem.most.segment(first, size)) {
    for (Index i = 0; i < size; ++i) {
      double outside = 0;
      for (Entry entry(*problem.shared, first + i); entry; ++entry) {
        if (const Index row = entry.row() - first; row >= 0 && row < size) {
          hessian_(row, i) = problem.factor * entry.value();
        } else {
          outside += entry.value() * x[entry.row()];
        }
      }
      side_[i] -= problem.factor * outside;
    }
    hessian_.diagonal() += problem.diagonal.segment(first, size);
    hessian_.diagonal(1) += problem.before.segment(first + 1, size - 1);
    hessian_.diagonal(-1) += problem.before.segment(first + 1, size - 1);
    side_[0] -= first > 0 ? problem.before[first] * x[first - 1] : 0;
    side_[size - 1] -= first + size < x.size() ? problem.before[first + size] * x[first + size] : 0;
  }

  /// Primal-dual active sets. They can cycle, so `best` is left at the best point seen. False if
  /// they did not settle.
  bool solve(Eigen::Ref<VectorXd> best) const {  // NOLINT(modernize-use-nodiscard)
    VectorXd x = best;
    std::vector<Index> previous;
    for (int round = 0; round < kMaxActiveSets; ++round) {
      const VectorXd target = x - (hessian_ * x - side_).cwiseQuotient(hessian_.diagonal());
      x = within_bounds(target);
      std::vector<Index> free;
      for (Index i = 0; i < x.size(); ++i) {
        if (x[i] == target[i]) {
          free.push_back(i);
        }
      }
      if (round > 0 && free == previous) {
        return true;
      }
      const VectorXd slope = hessian_ * x - side_;
      const MatrixXd reduced = hessian_(free, free);
      const VectorXd step = reduced.llt().solve(VectorXd(slope(free)));
      x(free) -= step;
      if (const VectorXd candidate = within_bounds(x); cost(candidate) < cost(best)) {
        best = candidate;
      }
      previous = std::move(free);
    }
    return false;
  }

  /// wᵀH⁻¹w for each column w; infinite if H is numerically singular.
  [[nodiscard]] VectorXd variances(MatrixXd columns) const {
    const Eigen::LLT<MatrixXd> factor(hessian_);
    if (factor.info() != Eigen::Success) {
      return VectorXd::Constant(columns.cols(), std::numeric_limits<double>::infinity());
    }
    // A column's leading zeros stay zeros, and later columns have more of them.
    constexpr Index kAtOnce = 32;
    for (Index first = 0, zeros = 0; first < columns.cols(); first += kAtOnce) {
      while (zeros < columns.rows() && columns(zeros, first) == 0) {
        ++zeros;
      }
      const Index rows = columns.rows() - zeros;
      factor.matrixLLT()
          .bottomRightCorner(rows, rows)
          .triangularView<Eigen::Lower>()
          .solveInPlace(
              columns.block(zeros, first, rows, std::min(kAtOnce, columns.cols() - first)));
    }
    return columns.colwise().squaredNorm();
  }

 private:
  [[nodiscard]] VectorXd within_bounds(const VectorXd& x) const {
    return x.cwiseMax(0).cwiseMin(most_);
  }
  [[nodiscard]] double cost(const VectorXd& x) const { return x.dot(hessian_ * x / 2 - side_); }

  MatrixXd hessian_;
  VectorXd side_;
  VectorXd most_;
};

}  // namespace

double quadratic_form(const Eigen::SparseMatrix<double>& matrix, const VectorXd& x) {
  double sum = 0;
  for (Index i = 0; i < x.size(); ++i) {
    sum += x[i] * column_times(matrix, i, x);
  }
  return sum;
}

void approach(const BoxProblem& problem, VectorXd& x) {
  descend(problem, x.size() > kMaxExactProblem ? kManySweeps : 2 * kFewSweeps, x);
}

void minimise(const BoxProblem& problem, VectorXd& x) {
  if (x.size() > kMaxExactProblem) {
    descend(problem, kManySweeps, x);
    return;
  }
  const Block whole(problem, x, 0, x.size());
  descend(problem, kFewSweeps, x);
  if (!whole.solve(x)) {
    descend(problem, kManySweeps, x);
    whole.solve(x);
  }
}

std::vector<double> refine_with_variances(const BoxProblem& problem,
                                          const std::vector<Group>& groups, const VectorXd& weights,
                                          VectorXd& x) {
  const bool whole = x.size() <= kMaxExactProblem;
  std::vector<double> variances;
  for (auto begin = groups.begin(); begin != groups.end();) {
    const auto end = std::find_if(begin, groups.end(), [&](const Group& group) {
      return !whole && group.first - begin->first >= kBlockCore;
    });
    const Index first = std::max<Index>(begin->first - kBlockMargin, 0);
    const Index size =
        (end == groups.end() ? x.size() : std::min(end->first + kBlockMargin, x.size())) - first;
    const Block block(problem, x, first, size);
    if (!whole) {
      block.solve(x.segment(first, size));
    }
    MatrixXd columns = MatrixXd::Zero(size, end - begin);
    for (auto group = begin; group != end; ++group) {
      columns.col(group - begin).segment(group->first - first, group->size) =
          weights.segment(group->first, group->size);
    }
    const VectorXd found = block.variances(std::move(columns));
    variances.insert(variances.end(), found.begin(), found.end());
    begin = end;
  }
  return variances;
}

}  // namespace utilyze::analysis
