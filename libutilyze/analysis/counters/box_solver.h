// Bounded least squares: minimises xᵀHx/2 - gᵀx for 0 <= x <= most, with H sparse and positive
// definite.
#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <vector>

namespace utilyze::analysis {

/// H is a matrix that all metrics share, plus a tridiagonal one of the metric's own.
struct BoxProblem {
  const Eigen::SparseMatrix<double>* shared = nullptr;  ///< Both triangles.
  double factor = 1;                                    ///< Of `shared`.
  Eigen::VectorXd diagonal;
  Eigen::VectorXd before;  ///< Each unknown's entry with the one before it.
  Eigen::VectorXd side;
  Eigen::VectorXd most;
};

/// Consecutive unknowns whose weighted sum is wanted.
struct Group {
  Eigen::Index first = 0;
  Eigen::Index size = 0;
};

/// Problems up to this size are solved exactly. Larger ones are solved in overlapping blocks of
/// consecutive unknowns, so unknowns that are hard to tell apart should be numbered close together.
inline constexpr Eigen::Index kMaxExactProblem = 640;

/// xᵀMx for a symmetric matrix.
double quadratic_form(const Eigen::SparseMatrix<double>& matrix, const Eigen::VectorXd& x);

/// Moves `x`, which lies within the bounds, to the minimum, or near it for a large problem.
void minimise(const BoxProblem& problem, Eigen::VectorXd& x);

/// As minimise(), but cheaply, and without settling the directions that hardly change the cost.
void approach(const BoxProblem& problem, Eigen::VectorXd& x);

/// wᵀH⁻¹w for each group's part w of `weights`; also refines `x` block by block. The groups cover
/// all unknowns in order.
std::vector<double> refine_with_variances(const BoxProblem& problem,
                                          const std::vector<Group>& groups,
                                          const Eigen::VectorXd& weights, Eigen::VectorXd& x);

}  // namespace utilyze::analysis
