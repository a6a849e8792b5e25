#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "analysis/counters/box_solver.h"

namespace utilyze::analysis {
namespace {

TEST(BoxSolver, MeetsTheConditionsOfAMinimumOnIllConditionedProblems) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> unit(0, 1);
  constexpr int kSize = 20;
  for (int round = 0; round < 20; ++round) {
    const Eigen::MatrixXd rows =
        Eigen::MatrixXd::NullaryExpr(30, kSize, [&] { return 5 + unit(random); });
    const Eigen::VectorXd truth =
        Eigen::VectorXd::NullaryExpr(kSize, [&] { return 140 * unit(random) - 20; });
    const Eigen::MatrixXd hessian = rows.transpose().lazyProduct(rows);
    const Eigen::SparseMatrix<double> shared = hessian.sparseView();
    const Eigen::VectorXd zeros = Eigen::VectorXd::Zero(kSize);
    const BoxProblem problem{&shared,
                             1,
                             zeros,
                             zeros,
                             hessian.lazyProduct(truth),
                             Eigen::VectorXd::Constant(kSize, 100)};
    Eigen::VectorXd x = Eigen::VectorXd::Zero(kSize);
    minimise(problem, x);
    const Eigen::VectorXd slope = hessian.lazyProduct(x) - problem.side;
    for (int i = 0; i < kSize; ++i) {
      EXPECT_NEAR(x[i], std::clamp(x[i] - slope[i], 0.0, 100.0), 1e-4);
    }
  }
}

}  // namespace
}  // namespace utilyze::analysis
