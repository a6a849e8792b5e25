#include "analysis/common/trimming.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace utilyze::analysis {
namespace {

/// A prior for the relative spread of durations, with the weight of two launches.
constexpr double kUsualSpread = 0.03;
constexpr double kUsualSpreadWeight = 2;

// One shape can serve problems of several sizes, and their differences are no noise. Durations
// this far apart are of different sizes, if there are enough of each.
constexpr double kSizeStep = 1.15;
constexpr double kMinLaunchesPerSize = 5;

struct Moments {
  Moments() = default;
  explicit Moments(std::span<const Tally> tallies) {
    for (const Tally& tally : tallies) {
      add(tally);
    }
  }
  void add(const Tally& tally) {
    count += tally.times;
    sum += tally.times * tally.duration;
    squares += tally.times * tally.duration * tally.duration;
  }
  [[nodiscard]] double deviations() const {
    return count > 0 ? std::max(squares - sum * sum / count, 0.0) : 0;
  }

  double count = 0;
  double sum = 0;
  double squares = 0;
};

/// Finds a group of long launches that takes most of the time, and so is no outlier however rare it
/// is. Returns where the group begins, or 0 if there is none.
std::size_t start_of_main_size(std::span<const Tally> ascending) {
  const Moments all(ascending);
  Moments upper;
  for (std::size_t first = ascending.size() - 1; first > 0; --first) {
    upper.add(ascending[first]);
    if (ascending[first].duration > kSizeStep * ascending[first - 1].duration &&
        upper.sum > all.sum / 2 &&
        std::min(upper.count, all.count - upper.count) >= kMinLaunchesPerSize) {
      return first;
    }
  }
  return 0;
}

// The variance is Yuen's: that of the durations with the trimmed ones moved to the nearest kept.
Trimmed trim_as_one(std::span<const Tally> ascending) {
  const double count = Moments(ascending).count;
  const double cut = count < 3 ? 0 : std::max(std::floor(count / 10), 1.0);
  std::vector<Tally> kept;
  double rank = 0;
  for (const Tally& tally : ascending) {
    const double first = std::max(rank, cut);
    rank += tally.times;
    if (const double end = std::min(rank, count - cut); end > first) {
      kept.push_back({tally.duration, end - first});
    }
  }
  const Moments middle(kept);
  kept.front().times += cut;
  kept.back().times += cut;

  double deviations = 0;
  double left = count;
  double previous = 0;
  Moments size;
  for (const Tally& tally : kept) {
    if (tally.duration > kSizeStep * previous &&
        std::min(size.count, left) >= kMinLaunchesPerSize + cut) {
      deviations += std::exchange(size, {}).deviations();
    }
    size.add(tally);
    left -= tally.times;
    previous = tally.duration;
  }
  deviations += size.deviations();
  const double mean = middle.sum / middle.count;
  const double usual = kUsualSpread * mean;
  const double of_one = (deviations * count / middle.count + kUsualSpreadWeight * usual * usual) /
                        (middle.count - 1 + kUsualSpreadWeight);
  return {count * mean, count * of_one};
}

}  // namespace

Trimmed trim(std::span<const Tally> ascending) {
  Trimmed sum;
  while (!ascending.empty()) {
    const std::size_t first = start_of_main_size(ascending);
    sum.add(trim_as_one(ascending.subspan(first)));
    ascending = ascending.first(first);
  }
  return sum;
}

}  // namespace utilyze::analysis
