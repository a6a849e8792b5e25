// What the add() functions of a profile's parts have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/arithmetic.h"

namespace utilyze {

template <class Struct, class... Members>
void add_members(Struct& sum, const Struct& more, Members... members) {
  (add_to(sum.*members, more.*members), ...);
}

/// Once any part of a sum is unknown, so is the sum.
inline void add_known(std::optional<std::uint64_t>& sum, std::optional<std::uint64_t> amount) {
  if (sum && amount) {
    add_to(*sum, *amount);
  } else {
    sum.reset();
  }
}

/// The earlier of two times, of which 0 is none.
constexpr std::uint64_t earliest(std::uint64_t one, std::uint64_t other) {
  return one == 0 || other == 0 ? std::max(one, other) : std::min(one, other);
}

/// How to average a figure of two parts of a job, which weigh this much.
struct Weights {
  std::uint64_t own = 0;
  std::uint64_t other = 0;

  [[nodiscard]] double mean(double value, double more) const {
    return value + (more - value) *
                       share(other, static_cast<double>(own) + static_cast<double>(other)) / 100;
  }
  /// A part that lacks the figure is taken to be like the other.
  [[nodiscard]] std::optional<double> mean(std::optional<double> value,
                                           std::optional<double> more) const {
    return value && more ? mean(*value, *more) : std::max(value, more);
  }
};

/// Appends the rows of `more`, except that `add(sum, row)` takes one whose key is already there.
template <class Row, class KeyOf, class Add>
void add_rows(std::vector<Row>& sums, const std::vector<Row>& more, const KeyOf& key_of,
              const Add& add) {
  for (const Row& row : more) {
    if (const auto sum = std::ranges::find(sums, std::invoke(key_of, row), key_of);
        sum != sums.end()) {
      std::invoke(add, *sum, row);
    } else {
      sums.push_back(row);
    }
  }
}

/// Sorts rows by falling size. The default is more than any view lists, so that a row which is
/// small in each part of a job can still add up.
template <class Row, class SizeOf>
void keep_largest(std::vector<Row>& rows, const SizeOf& size_of, std::size_t count = 16) {
  std::ranges::stable_sort(rows, std::greater(), size_of);
  rows.resize(std::min(rows.size(), count));
}

}  // namespace utilyze
