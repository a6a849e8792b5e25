#include "analysis/steps/kernel_loops.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <tuple>

namespace utilyze::analysis {
namespace {

using enum KernelMix::Part;

/// No launch within a step waits this long, so what came before is start-up.
constexpr double kMinStartupIdleNs = 1e8;
/// What repeats for less time than this may well lie within a single step.
constexpr double kMinLoopAfterStartupNs = 5e7;
constexpr double kMaxLayers = 200;
/// An iteration of fewer launches divides any other number too easily.
constexpr double kMinTellingLaunches = 16;
/// With fewer steps than this, the loop within them says more.
constexpr double kFewSteps = 6;

/// Whether the inner loop runs within the other's ordinary steps. An evaluation does not: the step
/// that holds it is irregular.
bool is_inside(const Candidate& inner, const Candidate& outer) {
  if (inner.launches >= outer.launches) {
    return false;
  }
  if (!outer.recurrence->is_complete()) {
    const double overlap =
        std::min(inner.end(), outer.end()) - std::max(inner.first(), outer.first());
    const double outer_share = outer.covered_launches / (outer.end() - outer.first());
    const double inner_share = inner.covered_launches / (inner.end() - inner.first());
    return overlap > (inner.end() - inner.first()) / 2 && inner_share > 1.5 * (1 - outer_share);
  }
  const std::vector<Interval>& steps = outer.recurrence->intervals();
  double within = 0;
  double all = 0;
  for (const Interval& interval : inner.recurrence->intervals()) {
    const auto next =
        std::ranges::upper_bound(steps, interval.first_launch, {}, &Interval::first_launch);
    const auto launch = static_cast<double>(interval.first_launch);
    // The last step has no interval.
    const bool in_last = launch >= outer.end() && launch < outer.end() + outer.launches;
    const bool in_other =
        launch < outer.end() && next != steps.begin() && outer.is_regular(*(next - 1));
    if (!in_last && next != steps.begin() && (next - 1)->is_interrupted) {
      continue;
    }
    all += inner.is_regular(interval) ? 1 : 0;
    within += inner.is_regular(interval) && (in_last || in_other) ? 1 : 0;
  }
  return within > 0.4 * all;
}

/// Micro-batches are alike, and together they have all of a step's matrix products. The layers of
/// the forward pass have a third of them, and those of the backward pass the rest.
bool is_micro_batch(const Candidate& inner, const Candidate& step) {
  const double share =
      inner[kProducts] * inner.marks() / std::max(step[kProducts] * step.marks(), 1.0);
  return share >= 0.8 && inner.alike_products_share >= 0.8 && inner.has(kModelEnds);
}

/// Whether a loop inside another is of interest: a pass through a model, or most of a solver's
/// work.
bool is_worth_listing(const Candidate& inner, const Candidate& outer) {
  if (outer.has(kOptimiser) && !inner.has(kOptimiser)) {
    return is_micro_batch(inner, outer);
  }
  if (outer.has(kProducts) && outer.launches / inner.launches <= 8 * kMaxLayers &&
      !is_whole_pass(inner)) {
    return false;
  }
  // A solver's iteration may well call the same kernels twice.
  return inner.covered_work >= 0.3 * outer.covered_work &&
         (outer.has(kProducts) || inner.marks() > 2.5 * outer.marks());
}

/// Whether the loop's iterations all do about the same work.
bool is_uniform(const Candidate& loop) {
  std::vector<double> work;
  for (const Interval& interval : loop.recurrence->intervals()) {
    if (!interval.is_interrupted) {
      work.push_back(interval.totals.work);
    }
  }
  std::ranges::sort(work);
  return work[work.size() * 3 / 4] <= 1.5 * work[work.size() / 4];
}

/// Libraries choose kernels by a length's divisibility, so a growing length gives a period of a few
/// iterations that the program does not have. A real loop launches something more than its inner
/// one.
bool has_own_work(const Candidate& outer, const Candidate& inner) {
  return std::fmod(outer.launches, inner.launches) != 0 || inner.launches < kMinTellingLaunches ||
         !inner.has(kProducts);
}

/// Requests have any number of tokens, and a solver's time steps any number of sweeps. Such a loop
/// shows in kernels that come back now and then, from before the inner loop begins until near its
/// end.
std::optional<Candidate> irregular_loop_around(const Candidate& inner,
                                               std::span<const KernelHistory> kernels) {
  std::vector<Candidate> candidates;
  for (const KernelHistory& kernel : kernels) {
    for (std::size_t track = 0; track < kernel.tracks.size(); ++track) {
      const Recurrence& recurrence = kernel.tracks[track].recurrence;
      if (recurrence.marks() < 3 || 2 * recurrence.marks() > inner.recurrence->marks() ||
          !kernel.stands_apart(track)) {
        continue;
      }
      const Candidate outer = candidate_of(recurrence, StepSource::kKernels, &kernel);
      const double mean = (outer.end() - outer.first()) / (outer.marks() - 1);
      // Bursts that are shorter than most of its steps would catch only the shortest.
      if (outer.whole_count >= std::max(outer.interruptions(), 1.0) &&
          outer.launches >= 2 * inner.launches && has_own_work(outer, inner) &&
          outer.launches >= mean / 2 && outer.first() <= inner.first() + inner.launches &&
          outer.end() + 3 * mean >= inner.end()) {
        candidates.push_back(outer);
      }
    }
  }
  return candidates.empty() || !is_uniform(inner)
             ? std::nullopt
             : std::optional(with_body(best_marker(candidates)));
}

/// `root` and the loops inside it that are of interest, the outermost first.
std::vector<Candidate> nest_of(const Candidate& root, std::span<const Candidate> loops) {
  std::vector<Candidate> nest{root};
  for (const Candidate& loop : loops) {
    const auto holds_it = [&](const Candidate& outer) { return is_inside(loop, outer); };
    if (loop.launches < nest.back().launches && std::ranges::any_of(nest, holds_it) &&
        is_worth_listing(loop, nest.back())) {
      nest.push_back(loop);
    }
  }
  return nest;
}

/// The innermost level that has this kind of kernel in each iteration.
std::optional<std::size_t> level_with(KernelMix::Part part, const std::vector<Candidate>& nest) {
  for (std::size_t level = nest.size(); level-- > 0;) {
    if (nest[level].has(part)) {
      return level;
    }
  }
  return std::nullopt;
}

/// Whether the outer loop is a few passes and then an update. An evaluation now and then looks
/// much the same, but has matrix products of its own.
bool accumulates(const Candidate& inner, const Candidate& outer) {
  const double passes = std::round(outer[kProducts] / inner[kProducts]);
  return passes >= 2 && passes <= kMaxPassesInAStep &&
         std::abs(outer[kProducts] - passes * inner[kProducts]) <= 0.02 * outer[kProducts] &&
         outer.launches < (passes + 1) * inner.launches &&
         outer.regular_count >= 0.7 * outer.whole_count;
}

/// Loops around an optimiser's step are epochs, the spacing of evaluations, or shapes that recur.
void drop_epochs(std::vector<Candidate>& loops) {
  const std::vector<Candidate> all = loops;
  std::erase_if(loops, [&](const Candidate& outer) {
    return std::ranges::any_of(all, [&](const Candidate& step) {
      const bool overlap = step.first() < outer.end() && outer.first() < step.end();
      return step.has(kOptimiser) && step.has(kProducts) && overlap &&
             step.launches < outer.launches && step.regular_count > outer.regular_count &&
             !takes_turns(step, outer);
    });
  });
}

std::optional<Candidate> loop_around(std::size_t level, const std::vector<Candidate>& nest,
                                     std::span<const KernelHistory> kernels) {
  for (std::size_t outer = level; outer-- > 0;) {
    if (has_own_work(nest[outer], nest[level])) {
      return nest[outer];
    }
  }
  return irregular_loop_around(nest[level], kernels);
}

std::vector<Loop> name_loops(const std::vector<Candidate>& nest,
                             std::span<const KernelHistory> kernels) {
  if (auto level = level_with(kOptimiser, nest)) {
    *level -= *level > 0 && takes_turns(nest[*level], nest[*level - 1]) ? 1 : 0;
    std::vector<Loop> loops{{nest[*level], LoopKind::kOptimiserStep}};
    if (*level + 1 < nest.size() && !nest[*level + 1].has(kOptimiser)) {
      loops.push_back({nest[*level + 1], LoopKind::kMicroBatch, nest[*level].recurrence, true});
    }
    return loops;
  }
  if (const auto level = level_with(kTokenPicks, nest)) {
    const std::optional<Candidate> outer = loop_around(*level, nest, kernels);
    if (decodes(nest[*level], outer ? &*outer : nullptr)) {
      const bool has_requests = outer && has_one_batch_size(kernels);
      const Loop tokens{nest[*level], LoopKind::kToken, outer ? outer->recurrence : nullptr,
                        has_requests};
      return has_requests ? std::vector<Loop>{{*outer, LoopKind::kRequest}, tokens}
                          : std::vector{tokens};
    }
  }
  const Candidate& inner = nest.back();
  const std::optional<Candidate> outer = loop_around(nest.size() - 1, nest, kernels);
  if (!outer) {
    return {{inner}};
  }
  const bool is_part_of_a_step = inner.has(kProducts)
                                     ? accumulates(inner, *outer)
                                     : outer->marks() >= kFewSteps || outer->alike_share > 0.6;
  if (is_part_of_a_step) {
    return {{*outer}, {inner, LoopKind::kIteration, outer->recurrence, true}};
  }
  std::vector<Loop> loops{{inner}};
  if (outer->alike_share > 0.6 && outer->marks() >= kFewSteps) {
    loops.push_back({*outer, LoopKind::kRound, nullptr, true});
  }
  return loops;
}

/// What ran before the loop's first regular pass.
Moment before_its_passes(const Candidate& loop) {
  Moment before = loop.recurrence->first();
  for (const Interval& interval : loop.recurrence->intervals()) {
    if (loop.is_regular(interval) || !loop.is_regular()) {
      break;
    }
    before.time += interval.ns;
    before.totals.add(interval.totals);
    before.mix.add(kTuning, interval.mix[kTuning] > 0);
  }
  return before;
}

bool explain_most_time(const std::vector<std::vector<Loop>>& nests, const Moment& end) {
  double work = 0;
  double time = 0;
  std::optional<Moment> first;
  for (const std::vector<Loop>& nest : nests) {
    const Candidate& loop = std::ranges::max_element(nest, {}, [](const Loop& one) {
                              return one.marks.covered_work;
                            })->marks;
    const double with_last = 1 + 1 / std::max(loop.regular_count, 1.0);
    work += with_last * loop.covered_work;
    time += with_last * loop.covered_time;
    for (const Loop& one : nest) {
      const Moment own = before_its_passes(one.marks);
      first = !first || own.time < first->time ? own : *first;
    }
  }
  if (!first) {
    return false;
  }
  Totals all = end.totals;
  if (first->mix[kTuning] > 0 ||
      (first->totals.long_idle >= kMinStartupIdleNs && time >= kMinLoopAfterStartupNs)) {
    all.add(first->totals, -1);
  } else {
    all.work -= first->totals.kernels - first->totals.compute;  // Weights are sent to all ranks.
  }
  return 2 * work >= all.work && 2 * time >= all.active();
}

}  // namespace

std::vector<Loop> loops_in_kernels(std::span<const KernelHistory> kernels, const Moment& end,
                                   bool may_go_on) {
  std::vector<Candidate> regular = regular_loops(kernels, end);
  drop_epochs(regular);
  std::vector<std::vector<Loop>> nests;
  for (const Candidate& root : regular) {
    const bool is_layer =
        is_transformer_layer(root) && root.marks() <= 2 * kMaxLayers * (1 + root.interruptions());
    const auto holds_it = [&](const Candidate& other) { return is_inside(root, other); };
    if (!is_layer && std::ranges::none_of(regular, holds_it)) {
      const std::vector<Candidate> nest = nest_of(root, regular);
      if (std::ranges::none_of(nest, is_sweep)) {
        nests.push_back(name_loops(nest, kernels));
      }
    }
  }
  std::ranges::stable_sort(nests, std::greater(), [](const std::vector<Loop>& nest) {
    const Candidate& inner = nest.back().marks;
    return std::tuple(nest.front().kind == LoopKind::kOptimiserStep, is_whole_pass(inner),
                      std::max(nest.front().marks.covered_work, inner.covered_work));
  });
  // Beside a model's loop, one that is no pass through a model is a layer's, or an autotuner's.
  if (!nests.empty() && is_whole_pass(nests.front().back().marks)) {
    std::erase_if(nests, [](const auto& nest) { return !is_whole_pass(nest.back().marks); });
  }
  std::vector<Loop> loops;
  for (const std::vector<Loop>& nest : nests) {
    loops.insert(loops.end(), nest.begin(), nest.end());
  }
  return may_go_on || explain_most_time(nests, end) ? loops : std::vector<Loop>();
}

}  // namespace utilyze::analysis
