#include "analysis/outside/step_marks.h"

#include <algorithm>
#include <cmath>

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

std::vector<Time> with_missed_marks(std::span<const Time> seen, std::span<const Extent> windows,
                                    double look_ns) {
  const std::vector<Extent> distances = passes_between(seen, windows);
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
  std::vector<Time> marks(seen.begin(), seen.end());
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

}  // namespace utilyze::analysis
