// Count, total, extremes and median of any number of durations, in bounded memory.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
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
  /// Bins are numbered in ascending order.
  struct Bin {
    std::uint64_t number = 0;
    std::uint64_t count = 0;
    std::uint64_t excess = 0;  // The sum of what its durations lie above the bin's floor.
  };

  void sort_in(std::span<const Bin> more);
  void bin_recent();
  [[nodiscard]] std::vector<Bin> all_bins() const;

  // With thousands of shapes, each bin would be a miss in the cache. So durations are binned in
  // batches.
  std::vector<std::uint32_t> recent_;
  std::uint64_t count_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t min_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_ = 0;
  std::vector<Bin> bins_;  // Ascending.
};

}  // namespace utilyze::analysis
