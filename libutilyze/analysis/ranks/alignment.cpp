#include "analysis/ranks/alignment.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

namespace utilyze::analysis {
namespace {

constexpr std::int64_t kProbes = 24;
constexpr std::int64_t kFewestPairs = 4;
/// How far apart the starts of two recordings may be, if their clocks do not tell.
constexpr std::int64_t kMaxSearch = 32;
constexpr double kEndsApartNs = 20'000;
constexpr double kEndsApartOfDuration = 0.25;
constexpr double kClockDrift = 2e-5;
constexpr double kNoFit = std::numeric_limits<double>::infinity();

/// A stretch of a track.
struct Part {
  const Track* track = nullptr;
  std::int64_t first = 0;
  std::int64_t end = 0;

  Part(const Track& its_track, std::size_t stretch)
      : track(&its_track),
        first(static_cast<std::int64_t>(track->stretches[stretch].first)),
        end(static_cast<std::int64_t>(stretch + 1 < track->stretches.size()
                                          ? track->stretches[stretch + 1].first
                                          : track->arrivals.size())) {}

  [[nodiscard]] std::int64_t size() const { return end - first; }
  [[nodiscard]] Arrival at(std::int64_t index) const {
    return track->arrivals.at(static_cast<std::size_t>(index));
  }
  [[nodiscard]] std::int64_t nearest(Time time) const {
    const auto indices = std::views::iota(first, end - 1);
    const auto later = std::ranges::lower_bound(indices, time, {},
                                                [&](std::int64_t index) { return at(index).end; });
    const std::int64_t index = first + static_cast<std::int64_t>(later - indices.begin());
    return index > first && std::midpoint(at(index - 1).end, at(index).end) > time ? index - 1
                                                                                   : index;
  }
};

double apart(Time one, Time other) {
  return static_cast<double>(static_cast<std::int64_t>(one - other));
}

/// Below 1, the two fit with this shift.
double misfit(const Part& own, const Part& reference, std::int64_t shift) {
  const std::int64_t first = std::max(own.first, reference.first - shift);
  const std::int64_t pairs = std::min(own.end, reference.end - shift) - first;
  const std::int64_t fewer = std::min(own.size(), reference.size());
  const bool is_all = pairs == own.size() && pairs == reference.size();
  if (!is_all && pairs < std::max(kFewestPairs, fewer / 2)) {
    return kNoFit;
  }
  std::vector<double> offsets;
  Mean duration;
  Extent times;
  for (std::int64_t probe = 0, count = std::min(pairs, kProbes); probe < count; ++probe) {
    const std::int64_t index = first + (2 * probe + 1) * pairs / (2 * count);
    const Arrival one = own.at(index);
    const Arrival other = reference.at(index + shift);
    const bool are_numbered = std::max(one.sequence, other.sequence) != Arrival::kUnknown;
    if (one.operation != other.operation || (are_numbered && one.sequence != other.sequence)) {
      return kNoFit;
    }
    offsets.push_back(apart(one.end, other.end));
    duration.add(static_cast<double>(std::max(one.ns, other.ns)), 1);
    times.add({one.start(), one.end});
  }
  const double median = median_of(offsets);
  for (double& offset : offsets) {
    offset = std::abs(offset - median);
  }
  std::ranges::sort(offsets);
  return offsets[offsets.size() * 3 / 4] /
         (kEndsApartNs + kEndsApartOfDuration * duration.value().value_or(0) +
          kClockDrift * static_cast<double>(times.ns()));
}

/// Steps that are all alike fit with many shifts. So the likely ones are tried first, and a later
/// one must fit far better.
std::optional<std::int64_t> best_shift(const Part& own, const Part& reference, bool in_bursts) {
  const std::int64_t by_start = reference.first - own.first;
  const std::int64_t middle = std::midpoint(own.first, own.end - 1);
  const std::int64_t by_clock = reference.nearest(own.at(middle).end) - middle;
  std::optional<std::int64_t> best;
  double to_beat = 1;
  const auto attempt = [&](std::int64_t shift) {
    if (const double its = shift == best ? kNoFit : misfit(own, reference, shift); its < to_beat) {
      best = shift;
      to_beat = its / 2;
    }
  };
  for (const std::int64_t shift :
       {in_bursts ? by_clock : by_start, by_clock, by_start, reference.end - own.end}) {
    attempt(shift);
  }
  const bool searches = !best && own.size() != reference.size();
  for (std::int64_t distance = 1; searches && distance <= kMaxSearch; ++distance) {
    attempt(by_start + distance);
    attempt(by_start - distance);
  }
  return best;
}

}  // namespace

void align_by_order(std::vector<Track>& tracks) {
  Track& reference =
      *std::ranges::max_element(tracks, {}, [](const Track& one) { return one.arrivals.size(); });
  const std::vector<Stretch>& bursts = reference.stretches;
  for (Track& track : tracks) {
    const bool in_bursts = bursts.size() + track.stretches.size() > 2;
    for (std::size_t number = 0; number < track.stretches.size(); ++number) {
      // Ranks record their bursts at the same moments, by the wall clock.
      const Time time = track.stretches[number].end;
      auto nearest =
          std::ranges::lower_bound(bursts.begin(), bursts.end() - 1, time, {}, &Stretch::end);
      if (nearest != bursts.begin() && std::midpoint((nearest - 1)->end, nearest->end) > time) {
        --nearest;
      }
      track.stretches[number].shift =
          &track == &reference
              ? 0
              : best_shift({track, number},
                           {reference, static_cast<std::size_t>(nearest - bursts.begin())},
                           in_bursts);
    }
  }
}

}  // namespace utilyze::analysis
