#include "analysis/common/durations.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "analysis/common/trimming.h"
#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

constexpr int kSignificantBits = 9;
constexpr std::uint64_t kBinsPerDoubling = 256;
constexpr std::uint64_t kUsualBins = 64;
constexpr std::uint64_t kLaunchesUntilUsual = 32;
constexpr std::uint64_t kSparsest = 3;  // An array then takes about the room of the hash map.

unsigned shift_of(std::uint64_t nanoseconds) {
  return std::max(static_cast<int>(std::bit_width(nanoseconds)) - kSignificantBits, 0);
}

std::uint64_t number_of(std::uint64_t nanoseconds) {
  return shift_of(nanoseconds) * kBinsPerDoubling + (nanoseconds >> shift_of(nanoseconds));
}

}  // namespace

// Places the array of bins around `latest` at first, and widens it to all durations once they fill
// a good part of their range.
void Durations::lay_out(std::uint64_t latest) {
  const std::uint64_t lowest = number_of(min_);
  const std::uint64_t range = number_of(max_) - lowest + 1;
  if (usual_.empty()) {
    usual_.resize(kUsualBins);
    first_usual_ = latest - std::min(latest, kUsualBins / 2);
  } else if (others_.size() > kUsualBins && range <= kSparsest * (others_.size() + usual_.size())) {
    std::vector<Bin> all(range);
    for_each_bin([&](std::uint64_t number, const Bin& bin) { all[number - lowest].add(bin); });
    usual_ = std::move(all);
    first_usual_ = lowest;
    others_ = decltype(others_)();
  }
}

void Durations::add(std::uint64_t nanoseconds) {
  const std::uint64_t number = number_of(nanoseconds);
  if (count_ >= kLaunchesUntilUsual && (count_ & (count_ - 1)) == 0) {
    lay_out(number);
  }
  Bin& bin =
      number - first_usual_ < usual_.size() ? usual_[number - first_usual_] : others_[number];
  ++bin.count;
  bin.excess += nanoseconds & ((std::uint64_t{1} << shift_of(nanoseconds)) - 1);
  ++count_;
  add_to(total_, nanoseconds);
  min_ = std::min(min_, nanoseconds);
  max_ = std::max(max_, nanoseconds);
}

std::map<std::uint64_t, Durations::Bin> Durations::sorted_bins() const {
  std::map<std::uint64_t, Bin> sorted;
  for_each_bin([&](std::uint64_t number, const Bin& bin) {
    const std::uint64_t shift = std::max<std::uint64_t>(number / kBinsPerDoubling, 1) - 1;
    sorted[(number - shift * kBinsPerDoubling) << shift].add(bin);
  });
  return sorted;
}

void Durations::merge(const Durations& other) {
  other.for_each_bin([this](std::uint64_t number, const Bin& bin) { others_[number].add(bin); });
  count_ += other.count_;
  add_to(total_, other.total_);
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

Durations Durations::without(const Durations& part) const {
  std::map<std::uint64_t, Bin> bins = sorted_bins();
  for (const auto& [floor, bin] : part.sorted_bins()) {
    bins[floor].count -= bin.count;
    bins[floor].excess -= bin.excess;
  }
  Durations rest;
  for (const auto& [floor, bin] : bins) {
    if (bin.count > 0) {
      rest.others_[number_of(floor)] = bin;
      rest.min_ = std::min(rest.min_, floor + bin.excess / bin.count);
      rest.max_ = floor + bin.excess / bin.count;
    }
  }
  rest.count_ = count_ - part.count_;
  rest.total_ = total_ - std::min(part.total_, total_);
  return rest;
}

Timing Durations::timing() const {
  if (count_ == 0) {
    return {};
  }
  const std::map<std::uint64_t, Bin> sorted = sorted_bins();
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

Trimmed Durations::trimmed() const {
  std::vector<Tally> tallies;
  for (const auto& [floor, bin] : sorted_bins()) {
    const auto count = static_cast<double>(bin.count);
    tallies.push_back(
        {static_cast<double>(floor) + static_cast<double>(bin.excess) / count, count});
  }
  return trim(tallies);
}

}  // namespace utilyze::analysis
