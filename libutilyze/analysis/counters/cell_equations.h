// The mixer's sums as matrices over the cells alone, in the order that the solver wants.
#pragma once

#include <optional>
#include <vector>

#include "analysis/counters/clock_dip.h"

namespace utilyze::analysis {

/// More samples than about this many add nothing, as most of the misfit repeats with every step of
/// a program.
inline constexpr double kSaturatingSamples = 3000;

/// Normal equations over the cells.
struct CellSystem {
  struct Side {
    Eigen::VectorXd products;
    double squares = 0;
  };

  Eigen::SparseMatrix<double> gram;
  std::vector<Side> sides;  ///< By observation.
};

/// The Gram matrix, and one side's products at a factor of its tilt, without the contours.
Eigen::SparseMatrix<double> cell_gram(const NormalEquations& sums, const Layout& layout);
Eigen::VectorXd cell_products(const NormalEquations::Side& side, const Layout& layout,
                              double factor);

/// The equations of the samples that have the metrics of `mask`, corrected for the clock's `dip`.
struct CellEquations {
  CellEquations(const SampleMixer& mixer, MetricMask mask, const Layout& layout,
                const ClockDip& dip);

  CellSystem even;  ///< With each launch taken as evenly busy.
  /// With the contours always at their best fit to the cells; empty if there are none.
  std::optional<CellSystem> contoured;
  double rows = 0;
};

}  // namespace utilyze::analysis
