#include "analysis/durations.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

namespace utilyze::analysis {
namespace {

constexpr int kSignificantBits = 9;

}  // namespace

void Durations::add(std::uint64_t nanoseconds) {
  const auto shift = static_cast<unsigned>(
      std::max(static_cast<int>(std::bit_width(nanoseconds)) - kSignificantBits, 0));
  const std::uint64_t floor = nanoseconds >> shift << shift;
  Bin& bin = bins_[floor];
  ++bin.count;
  bin.excess += nanoseconds - floor;
  ++count_;
  add_to(total_, nanoseconds);
  min_ = std::min(min_, nanoseconds);
  max_ = std::max(max_, nanoseconds);
}

void Durations::merge(const Durations& other) {
  for (const auto& [floor, bin] : other.bins_) {
    bins_[floor].count += bin.count;
    bins_[floor].excess += bin.excess;
  }
  count_ += other.count_;
  add_to(total_, other.total_);
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

Timing Durations::timing() const {
  if (count_ == 0) {
    return {};
  }
  const std::map<std::uint64_t, Bin> sorted(bins_.begin(), bins_.end());
  const auto at_rank = [&](std::uint64_t rank) {
    for (const auto& [floor, bin] : sorted) {
      if (rank < bin.count) {
        return floor + bin.excess / bin.count;
      }
      rank -= bin.count;
    }
    return max_;
  };
  return {count_, total_, min_, max_,
          std::midpoint(at_rank((count_ - 1) / 2), at_rank(count_ / 2))};
}

}  // namespace utilyze::analysis
