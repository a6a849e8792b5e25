#include "analysis/steps/loop_choice.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <tuple>

namespace utilyze::analysis {
namespace {

using enum KernelMix::Part;

constexpr std::size_t kMaxLoops = 6;
constexpr double kMaxLayers = 200;
// One layer of a model has no more launches of these kinds than this, going forward.
constexpr double kMaxProductsInALayer = 24;
constexpr double kMaxAttentionsInALayer = 5;
/// A loop of up to this many passes through a model, with other work after them, is one step.
constexpr double kMaxPassesInAStep = 8.5;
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

/// Whether the loop's body is a whole pass through a model, and not one of its layers.
bool is_whole_pass(const Candidate& loop) {
  const bool is_deep = loop.has(kAttention) ? loop[kAttention] > kMaxAttentionsInALayer
                                            : loop[kProducts] > kMaxProductsInALayer;
  return is_deep || (loop.has(kProducts) &&
                     (loop.has(kModelEnds) || loop.has(kTokenPicks) || loop.has(kOptimiser)));
}

bool is_transformer_layer(const Candidate& loop) {
  return loop.has(kProducts) && loop.has(kAttention) && loop.has(kNorms) && !is_whole_pass(loop) &&
         loop.marks() <= 2 * kMaxLayers * (1 + loop.interruptions());
}

/// Micro-batches are alike, and together they have all of a step's matrix products. The layers of
/// the forward pass have a third of them, and those of the backward pass the rest.
bool is_micro_batch(const Candidate& inner, const Candidate& step) {
  const double share =
      inner[kProducts] * inner.marks() / std::max(step[kProducts] * step.marks(), 1.0);
  // Any step can be cut in two, and half of the parts are then alike.
  const bool repeats_exactly = inner.alike_share >= 0.45 && inner.marks() > 2.5 * step.marks();
  return share >= 0.8 && inner.alike_products_share >= 0.8 &&
         (inner.has(kModelEnds) || (!step.has(kModelEnds) && repeats_exactly));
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
  return inner.covered_work >= 0.3 * outer.covered_work;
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
      const Candidate outer = candidate_of(recurrence, &kernel);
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
  return candidates.empty() || !is_uniform(inner) ? std::nullopt
                                                  : std::optional(best_marker(candidates));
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

/// Whether the inner loop's iterations take turns at different work, as a generator and a
/// discriminator do, and the outer loop holds one turn of each.
bool takes_turns(const Candidate& inner, const Candidate& outer) {
  return inner.alike_share < 0.6 && outer.alike_share > std::max(0.55, 1.4 * inner.alike_share) &&
         outer.launches <= kMaxPassesInAStep * inner.launches;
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
      loops.push_back({nest[*level + 1], LoopKind::kMicroBatch, nest[*level].recurrence});
    }
    return loops;
  }
  const auto token_level = level_with(kTokenPicks, nest);
  const bool decodes = token_level && nest[*token_level].has(kAttention);
  const std::size_t level = decodes ? *token_level : nest.size() - 1;
  const Candidate& inner = nest[level];
  const std::optional<Candidate> outer = loop_around(level, nest, kernels);
  if (!outer) {
    const bool is_cut_short = decodes && inner.recurrence->was_interrupted();
    return {{inner, is_cut_short ? LoopKind::kToken : LoopKind::kStep}};
  }
  if (decodes) {
    return {{*outer, LoopKind::kRequest}, {inner, LoopKind::kToken, outer->recurrence}};
  }
  const bool is_part_of_a_step = inner.has(kProducts)
                                     ? accumulates(inner, *outer)
                                     : outer->marks() >= kFewSteps || outer->alike_share > 0.6;
  if (is_part_of_a_step) {
    return {{*outer}, {inner, LoopKind::kIteration, outer->recurrence}};
  }
  std::vector<Loop> loops{{inner}};
  if (outer->alike_share > 0.6 && outer->marks() >= kFewSteps) {
    loops.push_back({*outer, LoopKind::kRound});
  }
  return loops;
}

/// The program's own word on where its steps begin outranks what the kernels suggest. Only ranges
/// around each micro-batch or token leave the loop around them as the main one.
void add_ranges(const Candidate& ranges, std::vector<Loop>& loops) {
  const auto same = std::ranges::find_if(
      loops, [&](const Loop& loop) { return is_same_loop(loop.marks, ranges); });
  if (same != loops.end()) {
    for (Loop& loop : loops) {
      loop.outer = loop.outer == same->marks.recurrence ? ranges.recurrence : loop.outer;
    }
    same->marks = ranges;
    if (same->kind == LoopKind::kIteration || same->kind == LoopKind::kRound) {
      same->kind = LoopKind::kStep;
    }
    if (same->kind != LoopKind::kMicroBatch && same->kind != LoopKind::kToken) {
      std::rotate(loops.begin(), same, same + 1);
    }
  } else if (loops.empty() ||
             (ranges.marks() > 1 && (loops.front().kind != LoopKind::kOptimiserStep ||
                                     ranges.launches > loops.front().marks.launches))) {
    // Of what repeats within a program's own steps, only tokens are worth listing.
    std::erase_if(loops, [](const Loop& loop) {
      return loop.kind != LoopKind::kRequest && loop.kind != LoopKind::kToken;
    });
    loops.insert(loops.begin(), {ranges});
  }
}

}  // namespace

std::vector<Loop> choose_loops(std::span<const KernelHistory> kernels, const Recurrence& ranges,
                               const Moment& end) {
  std::vector<Candidate> regular = regular_loops(kernels, end);
  drop_epochs(regular);
  std::vector<std::vector<Loop>> nests;
  for (const Candidate& root : regular) {
    if (!is_transformer_layer(root) && std::ranges::none_of(regular, [&](const Candidate& other) {
          return is_inside(root, other);
        })) {
      nests.push_back(name_loops(nest_of(root, regular), kernels));
    }
  }
  std::ranges::stable_sort(nests, std::greater(), [](const std::vector<Loop>& nest) {
    const Candidate& inner = nest.back().marks;
    return std::tuple(nest.front().kind == LoopKind::kOptimiserStep, is_whole_pass(inner),
                      std::max(nest.front().marks.covered_work, inner.covered_work));
  });
  std::vector<Loop> loops;
  for (const std::vector<Loop>& nest : nests) {
    // Beside a model's loop, one that is no pass through a model is a layer's, or an autotuner's.
    const bool is_minor =
        is_whole_pass(nests.front().back().marks) && !is_whole_pass(nest.back().marks);
    if (!is_minor && loops.size() + nest.size() <= kMaxLoops) {
      loops.insert(loops.end(), nest.begin(), nest.end());
    }
  }
  if (ranges.marks() > 0) {
    add_ranges(candidate_of(ranges, nullptr), loops);
  }
  return loops;
}

}  // namespace utilyze::analysis
