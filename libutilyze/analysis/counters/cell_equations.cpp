#include "analysis/counters/cell_equations.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <bit>

#include "analysis/counters/priors.h"

namespace utilyze::analysis {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;

/// Divided by a sample's length, this gives the misfit's variance over a typical contour's.
constexpr double kContourStiffnessNs = 10'000;
constexpr double kSupplerFromUs = 10;
constexpr double kSupplerFromSamples = 4;
constexpr double kMaxSuppleness = 1000;
/// A free contour could stand in for a kernel that runs beside it.
constexpr double kMaxSuppleOverlap = 0.1;

struct ContourSums {
  MatrixXd among;  ///< The lower triangle.
  MatrixXd with_cells;
};

/// Returns the cells' Gram matrix, and fills in the rows that `contours` has room for.
Sparse gram_of(const NormalEquations& sums, const Layout& layout, ContourSums& contours) {
  const auto size = static_cast<int>(layout.weights.size());
  Sparse lower(size, size);
  {
    std::vector<Eigen::Triplet<double>> entries;
    entries.reserve(sums.pairs());
    sums.for_each_product([&](std::uint32_t row, std::uint32_t column, double sum) {
      if (column >= kFirstCellUnknown) {
        const Term& one = layout.unknown_of_cell[row - kFirstCellUnknown];
        const Term& other = layout.unknown_of_cell[column - kFirstCellUnknown];
        const auto [left, below] = std::minmax(one.unknown, other.unknown);
        // Two cells of one unknown meet on both sides of the diagonal.
        const double times = left == below && row != column ? 2 : 1;
        entries.emplace_back(static_cast<int>(below), static_cast<int>(left),
                             times * one.coefficient * other.coefficient * sum);
      } else if (row >= kFirstCellUnknown && column < contours.among.rows()) {
        const Term& cell = layout.unknown_of_cell[row - kFirstCellUnknown];
        contours.with_cells(column, cell.unknown) += cell.coefficient * sum;
      } else if (row < contours.among.rows()) {
        contours.among(row, column) = sum;
      }
    });
    lower.setFromTriplets(entries.begin(), entries.end());
  }
  return lower.selfadjointView<Eigen::Lower>();
}

/// Stores all of a symmetric matrix, zeros included, given its lower triangle.
Sparse with_every_entry(const MatrixXd& lower) {
  Sparse full(lower.rows(), lower.cols());
  full.reserve(lower.size());
  for (Index column = 0; column < lower.cols(); ++column) {
    full.startVec(column);
    for (Index row = 0; row < lower.rows(); ++row) {
      full.insertBack(row, column) = lower(std::max(row, column), std::min(row, column));
    }
  }
  full.finalize();
  return full;
}

/// The longer a launch is, and the more samples have ended within one, the freer its contour is
/// left.
VectorXd stiffness_of(const SampleMixer& mixer, Index count) {
  const double sample_ns = mixer.equations().mean_sample_ns();
  VectorXd stiffness = VectorXd::Constant(count, kContourStiffnessNs / sample_ns);
  for (const Cell& cell : mixer.cells()) {
    if (const Index first = cell.contour.value_or(kMaxContours) * Index{kContourTerms};
        first < count) {
      const double length = cell.overlapped_ns > kMaxSuppleOverlap * cell.sampled_ns
                                ? 0
                                : mean_duration_us(cell) / kSupplerFromUs;
      const double seen = cell.sampled_ns / sample_ns / kSupplerFromSamples;
      stiffness.segment(first, kContourTerms) /=
          1 + std::min({length * length, seen * seen, kMaxSuppleness});
    }
  }
  return stiffness;
}

}  // namespace

Sparse cell_gram(const NormalEquations& sums, const Layout& layout) {
  ContourSums none;
  return gram_of(sums, layout, none);
}

VectorXd cell_products(const NormalEquations::Side& side, const Layout& layout, double factor) {
  VectorXd products = VectorXd::Zero(layout.weights.size());
  for (std::size_t unknown = kFirstCellUnknown; unknown < side.products.size(); ++unknown) {
    const Term& cell = layout.unknown_of_cell[unknown - kFirstCellUnknown];
    products[cell.unknown] += cell.coefficient * side.product_at(unknown, factor);
  }
  return products;
}

CellEquations::CellEquations(const SampleMixer& mixer, MetricMask mask, const Layout& layout,
                             const ClockDip& dip) {
  const NormalEquations& sums = mixer.equations().by_metrics().at(mask);
  rows = static_cast<double>(sums.rows());
  const Index size = layout.weights.size();
  const auto count =
      static_cast<Index>(mixer.equations().contours(mixer.cells().size()) * kContourTerms);
  ContourSums contours{MatrixXd::Zero(count, count), MatrixXd::Zero(count, size)};
  gram_of(sums, layout, contours).swap(even.gram);  // Eigen would copy it.
  MatrixXd of_contours = MatrixXd::Zero(count, std::ssize(sums.sides()));
  for (const NormalEquations::Side& given : sums.sides()) {
    const double factor = dip.of_metric(std::countr_zero(mask));
    mask &= mask - 1;  // The sides are in the order of its bits.
    for (Index unknown = 0; unknown < count; ++unknown) {
      of_contours(unknown, std::ssize(even.sides)) = given.product_at(unknown, factor);
    }
    even.sides.push_back({cell_products(given, layout, factor), given.squares_at(factor)});
  }
  if (count == 0) {
    return;
  }

  // The Schur complement. One stiffness serves all metrics, so that they share it.
  contours.among.diagonal() += (1 + rows / kSaturatingSamples) * stiffness_of(mixer, count);
  const Eigen::LLT<MatrixXd> factor(contours.among);
  factor.matrixL().solveInPlace(contours.with_cells);
  factor.matrixL().solveInPlace(of_contours);
  MatrixXd gram = even.gram;
  gram.selfadjointView<Eigen::Lower>().rankUpdate(contours.with_cells.transpose(), -1);
  const MatrixXd pull = contours.with_cells.transpose() * of_contours;
  contoured = CellSystem{with_every_entry(gram), even.sides};
  for (Index side = 0; side < pull.cols(); ++side) {
    contoured->sides[side].products -= pull.col(side);
    contoured->sides[side].squares -= of_contours.col(side).squaredNorm();
  }
}

}  // namespace utilyze::analysis
