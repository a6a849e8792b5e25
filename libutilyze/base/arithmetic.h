// Small arithmetic that copes with empty or absurd input.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <vector>

namespace utilyze {

/// A sum that would overflow stops at the largest value, instead of wrapping to a plausible one.
inline void add_to(std::uint64_t& sum, std::uint64_t amount) {
  if (__builtin_add_overflow(sum, amount, &sum)) {
    sum = std::numeric_limits<std::uint64_t>::max();
  }
}

/// Rounds to the nearest whole number from 0 to 2^63.
inline std::uint64_t whole(double value) {
  return value > 0 ? static_cast<std::uint64_t>(std::min(std::round(value), 0x1p63)) : 0;
}

/// `part` as a percentage of `all`, or 0 if `all` is 0.
template <class Part, class All>
double share(Part part, All all) {
  return all > 0 ? 100 * static_cast<double>(part) / static_cast<double>(all) : 0;
}

/// `values` must not be empty.
inline double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

/// A weighted mean, and how much weight it has.
struct Mean {
  double sum = 0;
  double weight = 0;

  void add(double value, double its_weight) {
    sum += value * its_weight;
    weight += its_weight;
  }
  void add(const Mean& more) { *this = {sum + more.sum, weight + more.weight}; }
  [[nodiscard]] std::optional<double> value() const {
    return weight > 0 ? std::optional(sum / weight) : std::nullopt;
  }
};

}  // namespace utilyze
