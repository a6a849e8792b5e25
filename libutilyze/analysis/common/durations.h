// Count, total, extremes and median of any number of durations, in bounded memory.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "profile/timing.h"

namespace utilyze::analysis {

/// The median is the mean of the durations in its bin, and bins are at most 0.4% wide. All else is
/// exact.
class Durations {
 public:
  void add(std::uint64_t nanoseconds);
  void merge(const Durations& other);

  /// `part` must be among these durations. The extremes of the result are only as exact as its
  /// median.
  [[nodiscard]] Durations without(const Durations& part) const;

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t total() const { return total_; }
  [[nodiscard]] Timing timing() const;
  [[nodiscard]] Trimmed trimmed() const;

 private:
  struct Bin {
    std::uint64_t count = 0;
    std::uint64_t excess = 0;  // The sum of what its durations lie above the bin's floor.

    void add(const Bin& more) {
      count += more.count;
      excess += more.excess;
    }
  };

  /// Calls `action(number, bin)`, for some numbers twice.
  template <class Action>
  void for_each_bin(const Action& action) const {
    for (const auto& [number, bin] : others_) {
      action(number, bin);
    }
    for (std::size_t i = 0; i < usual_.size(); ++i) {
      if (usual_[i].count > 0) {
        action(first_usual_ + i, usual_[i]);
      }
    }
  }
  void lay_out(std::uint64_t latest);
  /// Keyed by each bin's lower edge.
  [[nodiscard]] std::map<std::uint64_t, Bin> sorted_bins() const;

  // Bins are numbered in ascending order. Most launches fall in a few that lie together, and those
  // are reached without hashing.
  std::vector<Bin> usual_;
  std::uint64_t first_usual_ = 0;
  absl::flat_hash_map<std::uint64_t, Bin> others_;
  std::uint64_t count_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t min_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_ = 0;
};

}  // namespace utilyze::analysis
