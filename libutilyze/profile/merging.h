// What the add() functions of a profile's parts have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <type_traits>
#include <vector>

#include "base/arithmetic.h"

namespace utilyze {

template <class Struct, class... Members>
void add_members(Struct& sum, const Struct& more, Members... members) {
  (add_to(sum.*members, more.*members), ...);
}

/// The sum of `part(row)`. One of whole numbers stops at the largest value.
template <class Rows, class Part>
auto total_of(const Rows& rows, const Part& part) {
  using Number = std::decay_t<std::invoke_result_t<Part, typename Rows::value_type>>;
  std::conditional_t<std::is_integral_v<Number>, std::uint64_t, double> sum = 0;
  for (const auto& row : rows) {
    if constexpr (std::is_integral_v<Number>) {
      add_to(sum, std::invoke(part, row));
    } else {
      sum += std::invoke(part, row);
    }
  }
  return sum;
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
  // A damaged summary can hold so many rows that a search through them all would take hours.
  const auto is_before = [&](std::size_t one, std::size_t other) {
    return std::invoke(key_of, sums[one]) < std::invoke(key_of, sums[other]);
  };
  std::set<std::size_t, decltype(is_before)> places(is_before);
  for (std::size_t place = 0; place < sums.size(); ++place) {
    places.insert(place);
  }
  for (const Row& row : more) {
    sums.push_back(row);
    if (const auto [place, is_new] = places.insert(sums.size() - 1); !is_new) {
      sums.pop_back();
      std::invoke(add, sums[*place], row);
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
