// Accumulates least-squares equations without keeping them: for rows a and observations y, the sums
// of a aᵀ, a y and y². Memory follows the pairs of unknowns that share a row, not the rows.
//
// Each row also has a tilt t. The sums can be read as if each y had been y (1 - f t), for a factor
// f that is chosen afterwards.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace utilyze::analysis {

struct Term {
  std::uint32_t unknown = 0;
  double coefficient = 0;
};

class NormalEquations {
 public:
  /// The pairs among this many first unknowns are kept in a full triangle.
  static constexpr std::size_t kDenseUnknowns = 1312;

  /// One set of rows serves this many observations each.
  explicit NormalEquations(std::size_t observations) : sides_(observations) {}

  /// `terms` are in ascending order of distinct unknowns. False, and nothing is added, once the
  /// number of pairs has reached its limit.
  bool add(std::span<const Term> terms, std::span<const double> observations, double tilt,
           double weight);

  /// As if these unknowns had been in no row. They must have shared rows with dense ones only.
  void forget(std::size_t first, std::size_t count);

  /// Calls `visit(i, j, sum)` for each pair with i >= j that shared a row.
  void for_each_product(
      const std::function<void(std::uint32_t, std::uint32_t, double)>& visit) const;

  struct Side {
    [[nodiscard]] double product_at(std::size_t unknown, double factor) const {
      return products[unknown][0] - factor * products[unknown][1];
    }
    [[nodiscard]] double squares_at(double factor) const {
      return squares[0] - 2 * factor * squares[1] + factor * factor * squares[2];
    }

    /// By unknown, and then by power of the tilt. It is shorter if the last unknowns have 0.
    std::vector<std::array<double, 2>> products;
    std::array<double, 3> squares{};  ///< By power of the tilt.
  };
  [[nodiscard]] const std::vector<Side>& sides() const { return sides_; }
  [[nodiscard]] std::size_t pairs() const { return dense_.size() + sparse_.size(); }  ///< At most.
  /// Whether a quarter of the room for pairs is taken.
  [[nodiscard]] bool is_short_of_room() const;
  [[nodiscard]] std::uint64_t rows() const { return rows_; }

 private:
  std::vector<double> dense_;  // The lower triangle of the first unknowns, row by row.
  absl::flat_hash_map<std::uint64_t, double> sparse_;
  std::vector<Side> sides_;
  std::uint64_t rows_ = 0;
};

}  // namespace utilyze::analysis
