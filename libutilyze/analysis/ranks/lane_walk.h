// Goes through one lane's collectives in order, with the ranks that were recorded in each.
#pragma once

#include <cstdint>
#include <queue>
#include <span>
#include <vector>

#include "analysis/ranks/late_finder.h"

namespace utilyze::analysis {

class LaneWalk {
 public:
  explicit LaneWalk(std::vector<Track>& tracks);

  /// The next collective's ranks, in the order of their tracks. Empty at the end.
  std::span<const Present> next();

 private:
  struct Cursor {
    std::size_t index = 0;
    std::size_t stretch = 0;
  };
  using Head = std::pair<std::int64_t, std::uint32_t>;  // A number, and its track.

  /// Comes before any number, and is equal to no other.
  static constexpr std::int64_t kAlone = INT64_MIN;

  void enqueue(std::uint32_t track);

  std::vector<Track>& tracks_;
  bool is_numbered_;
  std::vector<Cursor> cursors_;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
  std::vector<std::uint32_t> taken_;
  std::vector<Present> present_;
};

}  // namespace utilyze::analysis
