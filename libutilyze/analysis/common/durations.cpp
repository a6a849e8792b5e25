#include "analysis/common/durations.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "analysis/common/trimming.h"
#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

constexpr int kSignificantBits = 9;
constexpr std::uint64_t kBinsPerDoubling = 256;
// A batch is longer the more bins there are, as it then takes less room than they would.
constexpr std::size_t kMinBatch = 64;
constexpr std::size_t kMaxBatch = 2048;
constexpr std::size_t kBatchPerBin = 16;

unsigned shift_of(std::uint64_t nanoseconds) {
  return std::max(static_cast<int>(std::bit_width(nanoseconds)) - kSignificantBits, 0);
}

std::uint64_t number_of(std::uint64_t nanoseconds) {
  return shift_of(nanoseconds) * kBinsPerDoubling + (nanoseconds >> shift_of(nanoseconds));
}

std::uint64_t floor_of(std::uint64_t number) {
  const std::uint64_t shift = std::max<std::uint64_t>(number / kBinsPerDoubling, 1) - 1;
  return (number - shift * kBinsPerDoubling) << shift;
}

template <class Bin>
Bin bin_of(std::uint64_t nanoseconds) {
  return {number_of(nanoseconds), 1,
          nanoseconds & ((std::uint64_t{1} << shift_of(nanoseconds)) - 1)};
}

std::uint64_t mean_of(const auto& bin) { return floor_of(bin.number) + bin.excess / bin.count; }

}  // namespace

void Durations::sort_in(std::span<const Bin> more) {
  std::vector<Bin> all(bins_.size() + more.size());
  std::ranges::merge(bins_, more, all.begin(), {}, &Bin::number, &Bin::number);
  bins_.clear();
  for (const Bin& bin : all) {
    if (!bins_.empty() && bins_.back().number == bin.number) {
      bins_.back().count += bin.count;
      bins_.back().excess += bin.excess;
    } else {
      bins_.push_back(bin);
    }
  }
}

void Durations::bin_recent() {
  if (recent_.empty()) {
    return;
  }
  const auto [least, most] = std::ranges::minmax(recent_);
  const std::uint64_t first = number_of(least);
  std::vector<Bin> bins(number_of(most) - first + 1);
  for (const std::uint32_t nanoseconds : recent_) {
    const Bin one = bin_of<Bin>(nanoseconds);
    Bin& bin = bins[one.number - first];
    bin = {one.number, bin.count + 1, bin.excess + one.excess};
  }
  std::erase_if(bins, [](const Bin& bin) { return bin.count == 0; });
  sort_in(bins);
  recent_.clear();
}

void Durations::add(std::uint64_t nanoseconds) {
  ++count_;
  add_to(total_, nanoseconds);
  min_ = std::min(min_, nanoseconds);
  max_ = std::max(max_, nanoseconds);
  if (nanoseconds > std::numeric_limits<std::uint32_t>::max()) {
    sort_in(std::array{bin_of<Bin>(nanoseconds)});
    return;
  }
  recent_.push_back(static_cast<std::uint32_t>(nanoseconds));
  if (recent_.size() >= std::clamp(kBatchPerBin * bins_.size(), kMinBatch, kMaxBatch)) {
    bin_recent();
  }
}

std::vector<Durations::Bin> Durations::all_bins() const {
  Durations copy = *this;
  copy.bin_recent();
  return std::move(copy.bins_);
}

void Durations::merge(const Durations& other) {
  sort_in(other.all_bins());
  count_ += other.count_;
  add_to(total_, other.total_);
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

Durations Durations::without(const Durations& part) const {
  Durations rest;
  rest.bins_ = all_bins();
  for (const Bin& bin : part.all_bins()) {
    const auto own = std::ranges::lower_bound(rest.bins_, bin.number, {}, &Bin::number);
    if (own != rest.bins_.end()) {
      *own = {own->number, own->count - bin.count, own->excess - bin.excess};
    }
  }
  std::erase_if(rest.bins_, [](const Bin& bin) { return bin.count == 0; });
  if (!rest.bins_.empty()) {
    rest.min_ = mean_of(rest.bins_.front());
    rest.max_ = mean_of(rest.bins_.back());
  }
  rest.count_ = count_ - part.count_;
  rest.total_ = total_ - std::min(part.total_, total_);
  return rest;
}

Timing Durations::timing() const {
  if (count_ == 0) {
    return {};
  }
  const std::vector<Bin> bins = all_bins();
  const auto at_rank = [&](std::uint64_t rank) {
    for (const Bin& bin : bins) {
      if (rank < bin.count) {
        return mean_of(bin);
      }
      rank -= bin.count;
    }
    return max_;
  };
  return {count_, total_, min_, max_,
          std::midpoint(at_rank((count_ - 1) / 2), at_rank(count_ / 2))};
}

Trimmed Durations::trimmed() const {
  std::vector<Tally> tallies;
  for (const Bin& bin : all_bins()) {
    const auto count = static_cast<double>(bin.count);
    tallies.push_back(
        {static_cast<double>(floor_of(bin.number)) + static_cast<double>(bin.excess) / count,
         count});
  }
  return trim(tallies);
}

}  // namespace utilyze::analysis
