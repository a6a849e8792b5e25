// Which segments of which runs a file holds, so that none is counted twice.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace utilyze::import {

/// Its size follows the number of gaps, not of indices.
class IndexSet {
 public:
  /// Both are included.
  void add(std::uint32_t first, std::uint32_t last);
  void add(const IndexSet& more);

  [[nodiscard]] bool includes(const IndexSet& other) const;
  [[nodiscard]] bool overlaps(const IndexSet& other) const;
  [[nodiscard]] std::uint64_t size() const;
  /// The lowest index, of a set that is not empty.
  [[nodiscard]] std::uint32_t first() const { return series_.begin()->first; }
  /// One more than the highest index.
  [[nodiscard]] std::uint64_t end() const;
  /// How many indices below the highest are not in the set.
  [[nodiscard]] std::uint64_t missing() const;

  /// The last index of each series, by its first. No two of them touch.
  [[nodiscard]] const std::map<std::uint32_t, std::uint32_t>& series() const { return series_; }

 private:
  std::map<std::uint32_t, std::uint32_t> series_;
};

/// By Segment::run. A trace without segments is segment 0 of a run that is named after its process.
using Holdings = std::map<std::string, IndexSet>;

void add_holdings(Holdings& all, const Holdings& more);
bool includes(const Holdings& all, const Holdings& part);

}  // namespace utilyze::import
