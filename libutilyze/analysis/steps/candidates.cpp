#include "analysis/steps/candidates.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <tuple>

#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

/// Libraries pick other algorithms for other shapes, so even real steps differ by a few launches.
constexpr double kLaunchTolerance = 0.1;
constexpr double kMinRegularShare = 0.6;
constexpr double kMinCoverage = 0.1;
/// Loops whose iterations differ by less than this factor are taken for one.
constexpr double kSameLoopRatio = 1.4;
/// With fewer intervals than this, regularity can be chance.
constexpr double kFewIntervals = 6;

template <class Get>
std::vector<double> of_whole_intervals(const Candidate& loop, const Get& get) {
  std::vector<double> values;
  for (const Interval& interval : loop.recurrence->intervals()) {
    if (!interval.is_interrupted) {
      values.push_back(static_cast<double>(get(interval)));
    }
  }
  return values;
}

double mean_of(const std::vector<double>& values) {
  return share(std::reduce(values.begin(), values.end()), values.size()) / 100;
}

bool may_be_chance(const Candidate& loop) {
  const bool is_named = loop.has(KernelMix::Part::kOptimiser) ||
                        loop.has(KernelMix::Part::kTokenPicks) ||
                        loop.has(KernelMix::Part::kModelEnds);
  const bool repeats_exactly = loop.alike_share * loop.whole_count > 1.5;
  return loop.regular_count < kFewIntervals && !is_named &&
         (!repeats_exactly || loop.regular_count * loop.launches < kFewIntervals);
}

}  // namespace

bool Candidate::is_regular(const Interval& interval) const {
  return !interval.is_interrupted &&
         std::abs(static_cast<double>(interval.launches) - launches) <= kLaunchTolerance * launches;
}

bool Candidate::is_regular() const {
  return regular_count >= std::max(2.0, kMinRegularShare * whole_count);
}

Candidate candidate_of(const Recurrence& recurrence, StepSource source,
                       const KernelHistory* kernel) {
  Candidate candidate{&recurrence, source, kernel};
  const std::vector<Interval>& intervals = recurrence.intervals();
  std::vector<std::uint64_t> launches;
  launches.reserve(intervals.size());
  for (const Interval& interval : intervals) {
    if (!interval.is_interrupted) {
      launches.push_back(interval.launches);
    }
  }
  if (launches.empty()) {
    return candidate;
  }
  const auto middle = launches.begin() + std::ssize(launches) / 2;
  std::ranges::nth_element(launches, middle);
  candidate.launches = static_cast<double>(*middle);
  const double weight =
      static_cast<double>(recurrence.marks() - 1) / static_cast<double>(intervals.size());
  for (const Interval& interval : intervals) {
    if (candidate.is_regular(interval)) {
      candidate.regular_count += weight;
      candidate.covered_launches += weight * static_cast<double>(interval.launches);
      candidate.covered_work += weight * interval.totals.work;
      candidate.covered_time += weight * interval.totals.active();
    }
  }
  candidate.whole_count = weight * static_cast<double>(launches.size());
  // An interrupted interval holds the end of one step and the start of another.
  double parts_of_steps = 0;
  for (const Interval& interval : intervals) {
    parts_of_steps += interval.is_interrupted
                          ? std::min(share(interval.launches, candidate.launches) / 100, 2.0)
                          : 0;
  }
  const double with_parts = 1 + parts_of_steps / static_cast<double>(launches.size());
  candidate.covered_launches *= with_parts;
  candidate.covered_work *= with_parts;
  candidate.covered_time *= with_parts;
  return candidate;
}

Candidate with_body(Candidate loop) {
  const std::vector<Interval>& intervals = loop.recurrence->intervals();
  for (std::size_t part = 0; part < KernelMix::kParts; ++part) {
    std::vector<std::uint32_t> counts;
    for (const Interval& interval : intervals) {
      if (loop.is_regular(interval)) {
        counts.push_back(interval.mix[static_cast<KernelMix::Part>(part)]);
      }
    }
    const auto low = counts.begin() + std::ssize(counts) / 5;
    std::ranges::nth_element(counts, low);
    loop.body[part] = counts.empty() ? 0 : *low;
  }
  std::map<std::uint32_t, double> signatures;
  const double weight =
      1 / static_cast<double>(std::ranges::count(intervals, false, &Interval::is_interrupted));
  const double products = loop[KernelMix::Part::kProducts];
  for (const Interval& interval : intervals) {
    if (interval.is_interrupted) {
      continue;
    }
    loop.alike_share = std::max(loop.alike_share, signatures[interval.mix.signature()] += weight);
    loop.alike_products_share +=
        std::abs(interval.mix[KernelMix::Part::kProducts] - products) <= 0.25 * products ? weight
                                                                                         : 0;
  }
  return loop;
}

double Candidate::mean_work() const {
  return mean_of(of_whole_intervals(*this, [](const Interval& pass) { return pass.totals.work; }));
}

double Candidate::usual_ns() const {
  std::vector<double> all = of_whole_intervals(*this, [](const Interval& pass) { return pass.ns; });
  return all.empty() ? 0 : median_of(std::move(all));
}

double Candidate::share_with(KernelMix::Part part) const {
  return mean_of(
      of_whole_intervals(*this, [part](const Interval& pass) { return pass.mix[part] > 0; }));
}

bool only_sets_up(const Candidate& loop, double all_work) {
  return loop.has(KernelMix::Part::kTuning) ||
         (loop[KernelMix::Part::kFills] > 0.7 * loop.launches &&
          loop.covered_work < 0.8 * all_work);
}

bool is_same_loop(const Candidate& one, const Candidate& other) {
  const double overlap = std::min(one.end(), other.end()) - std::max(one.first(), other.first());
  // Two models in a row share many kernels, and may have about as many launches.
  const double shorter = std::min(one.end() - one.first(), other.end() - other.first());
  return overlap > shorter / 2 && std::max(one.launches, other.launches) <
                                      kSameLoopRatio * std::min(one.launches, other.launches);
}

// Kernels that also run in set-up or in an evaluation have marks to spare, and a few kernels miss
// the first step. So the step count is the lowest on which a quarter of the kernels agree.
Candidate best_marker(std::span<const Candidate> same_loop) {
  // Bursts begin and end anywhere in a step, so there the kernels cannot agree on a count.
  if (std::ranges::any_of(same_loop,
                          [](const Candidate& one) { return one.interruptions() > 0; })) {
    return *std::ranges::max_element(same_loop, {}, [](const Candidate& one) {
      const Recurrence& recurrence = *one.recurrence;
      return std::tuple(recurrence.is_complete() || recurrence.favoured(), one.regular_count,
                        -one.first());
    });
  }
  std::map<std::uint64_t, std::size_t> votes;
  for (const Candidate& candidate : same_loop) {
    ++votes[candidate.recurrence->marks()];
  }
  auto agreed = std::ranges::find_if(
      votes, [&](const auto& vote) { return 4 * vote.second > same_loop.size(); });
  if (agreed == votes.end()) {
    agreed = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  }
  return *std::ranges::min_element(
      same_loop, {}, [marks = agreed->first](const Candidate& candidate) {
        const Recurrence& recurrence = *candidate.recurrence;
        return std::tuple(recurrence.marks() != marks,
                          !recurrence.is_complete() && !recurrence.favoured(),
                          recurrence.first().launch);
      });
}

std::vector<Candidate> regular_loops(std::span<const KernelHistory> kernels, const Moment& end) {
  std::vector<Candidate> candidates;
  for (const KernelHistory& kernel : kernels) {
    for (std::size_t track = 0; track < kernel.tracks.size(); ++track) {
      if (kernel.tracks[track].recurrence.marks() < 3 || !kernel.stands_apart(track)) {
        continue;
      }
      const Candidate candidate =
          candidate_of(kernel.tracks[track].recurrence, StepSource::kKernels, &kernel);
      if (candidate.is_regular() &&
          (candidate.covered_launches >= kMinCoverage * static_cast<double>(end.launch) ||
           candidate.covered_work > kMinCoverage * end.totals.work)) {
        candidates.push_back(candidate);
      }
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::covered_launches);
  std::vector<Candidate> loops;
  while (!candidates.empty()) {
    const Candidate widest = candidates.front();
    std::vector<Candidate> rivals;
    std::erase_if(candidates, [&](const Candidate& candidate) {
      const bool same = is_same_loop(widest, candidate);
      // The first step and the last may each be irregular for one marker and not for another.
      if (same && candidate.regular_count >= 0.9 * widest.regular_count - 2 &&
          std::abs(candidate.launches - widest.launches) <= kLaunchTolerance * widest.launches) {
        rivals.push_back(candidate);
      }
      return same;
    });
    const Candidate loop = with_body(best_marker(rivals));
    if (!only_sets_up(loop, end.totals.work) && !may_be_chance(loop)) {
      loops.push_back(loop);
    }
  }
  std::ranges::stable_sort(loops, std::greater(), &Candidate::launches);
  return loops;
}

}  // namespace utilyze::analysis
