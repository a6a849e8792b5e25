#include "analysis/outside/step_marks.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

/// Over so many looks, the error of two marks is about a hundredth.
constexpr double kLooksToTime = 50;
constexpr double kMinLooksOfAPass = 2.2;
constexpr std::size_t kMinShortDistances = 12;
constexpr double kMaxShortMultiple = 4;
constexpr double kMinFittingShare = 0.8;
/// A distance that would have so many passes missed less often than this is one slow pass.
constexpr double kMinChance = 1e-4;

double length_of(const Extent& pass) { return static_cast<double>(pass.ns()); }

bool is_alike(double length, double usual, double error_ns) {
  return std::abs(length - usual) <= error_ns + 0.05 * usual;
}

/// Empty unless the shorter distances are whole multiples of it.
std::optional<double> common_period(const std::vector<Extent>& distances, double look_ns) {
  std::vector<double> lengths = lengths_of(distances);
  std::ranges::sort(lengths);
  double first_guess = lengths[lengths.size() / 50];
  for (int round = 0; round < 3; ++round) {
    first_guess =
        lengths[(std::ranges::upper_bound(lengths, 1.5 * first_guess) - lengths.begin()) / 2];
  }
  Mean period;
  double count = 0;
  double fitting = 0;
  for (const double length : lengths) {
    const double multiple = std::max(std::round(length / first_guess), 1.0);
    if (multiple <= kMaxShortMultiple) {
      const double tolerance = std::min(0.3 * first_guess, 0.05 * first_guess * multiple + look_ns);
      const bool fits = std::abs(length - multiple * first_guess) <= tolerance;
      period.add(length / multiple, fits ? multiple : 0);
      ++count;
      fitting += fits ? 1 : 0;
    }
  }
  const bool is_sure = count >= kMinShortDistances && fitting >= kMinFittingShare * count &&
                       first_guess >= kMinLooksOfAPass * look_ns;
  return is_sure ? period.value() : std::nullopt;
}

}  // namespace

std::vector<double> lengths_of(const std::vector<Extent>& passes) {
  std::vector<double> lengths;
  std::ranges::transform(passes, std::back_inserter(lengths), length_of);
  return lengths;
}

std::vector<Extent> passes_between(std::span<const Time> marks, std::span<const Extent> windows) {
  std::vector<Extent> passes;
  for (std::size_t at = 1; at < marks.size(); ++at) {
    const auto window = std::ranges::upper_bound(windows, marks[at - 1], {}, &Extent::end);
    if (window != windows.end() && marks[at] <= window->end) {
      passes.push_back({marks[at - 1], marks[at]});
    }
  }
  return passes;
}

bool are_even(const std::vector<Extent>& passes, double look_ns) {
  constexpr double kMinEvenPct = 88;
  constexpr double kMinLooksOfEvenPass = 2.8;
  if (passes.size() < kMinShortDistances) {
    return false;
  }
  const std::vector<double> lengths = lengths_of(passes);
  const double median = median_of(lengths);
  return median >= kMinLooksOfEvenPass * look_ns &&
         share(std::ranges::count_if(
                   lengths, [&](double length) { return is_alike(length, median, look_ns); }),
               lengths.size()) >= kMinEvenPct;
}

std::vector<Time> with_missed_marks(std::span<const Time> starts, std::span<const Time> ends,
                                    double look_ns) {
  std::vector<Extent> distances;
  for (std::size_t at = 1; at < starts.size(); ++at) {
    // Of a long absence, a pass that is missed has nothing.
    const auto absence = static_cast<double>(starts[at] - ends[at - 1]);
    distances.push_back(
        {starts[at - 1], absence < kMinLooksOfAPass * look_ns ? starts[at] : ends[at - 1]});
  }
  const std::optional<double> period =
      distances.size() < kMinShortDistances ? std::nullopt : common_period(distances, look_ns);
  if (!period || *period < 1) {
    return {};
  }
  const auto passes_in = [&](const Extent& distance) {
    return std::max(std::round(length_of(distance) / *period), 1.0);
  };
  const double chance_to_miss =
      share(std::ranges::count_if(distances, [&](const Extent& one) { return passes_in(one) > 1; }),
            distances.size() + 1) /
      100;
  std::vector<Time> marks(starts.begin(), starts.end());
  for (const Extent& distance : distances) {
    const double passes = passes_in(distance);
    const std::uint64_t missed =
        std::pow(chance_to_miss, passes - 1) >= kMinChance ? whole(passes) - 1 : 0;
    for (std::uint64_t pass = 1; pass <= missed; ++pass) {
      marks.push_back(distance.start + distance.ns() / (missed + 1) * pass);
    }
  }
  std::ranges::sort(marks);
  return marks;
}

void even_out(std::vector<Time>& marks, double look_ns) {
  std::vector<double> lengths;
  for (std::size_t at = 1; at < marks.size(); ++at) {
    lengths.push_back(static_cast<double>(marks[at] - marks[at - 1]));
  }
  const double median = median_of(lengths);
  for (std::size_t first = 0; first < lengths.size();) {
    std::size_t end = first;
    while (end < lengths.size() && is_alike(lengths[end], median, 2 * look_ns) &&
           static_cast<double>(marks[end] - marks[first]) < kLooksToTime * look_ns) {
      ++end;
    }
    for (std::size_t at = first + 1; at < end; ++at) {
      marks[at] = marks[first] + (marks[end] - marks[first]) / (end - first) * (at - first);
    }
    first = std::max(end, first + 1);
  }
}

void spread_waits(std::vector<Time>& marks,
                  const std::function<std::optional<double>(Extent)>& wait_in) {
  std::vector<double> lengths;  // Of the passes since the last wait.
  for (std::size_t last = 1; last < marks.size(); ++last) {
    const Extent pass{marks[last - 1], marks[last]};
    const std::optional<double> wait = wait_in(pass);
    lengths.push_back(length_of(pass) - wait.value_or(0));
    if (wait > 0.0) {
      // The shortest passes are raised to one level.
      std::vector<double> sorted = lengths;
      std::ranges::sort(sorted);
      double sum = *wait;
      double level = std::numeric_limits<double>::max();
      for (std::size_t count = 1; count <= sorted.size(); ++count) {
        sum += sorted[count - 1];
        level = std::min(level, sum / static_cast<double>(count));
      }
      for (std::size_t at = last + 1 - lengths.size();
           const double length : std::span(lengths).first(lengths.size() - 1)) {
        marks[at] = std::min(marks[at - 1] + whole(std::max(length, level)), pass.end);
        ++at;
      }
    }
    if (wait != 0.0) {
      lengths.clear();
    }
  }
}

}  // namespace utilyze::analysis
