#include "analysis/steps/loop.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

using enum KernelMix::Part;

// One layer of a model has no more launches of these kinds than this, going forward.
constexpr double kMaxProductsInALayer = 24;
constexpr double kMaxAttentionsInALayer = 5;

/// Whether the passes of `outer` begin with much more work than a pass of `loop` has.
bool follows_a_prefill(const Candidate& loop, const Candidate& outer) {
  std::vector<double> work;
  for (const Interval& interval : loop.recurrence->intervals()) {
    work.push_back(interval.totals.work);
  }
  // Not counting the prefill, a pass of the outer loop has up to one more pass than it has marks.
  const double passes = loop.marks() / outer.marks() + 1;
  return !work.empty() && outer.mean_work() > (passes + 1) * median_of(work);
}

}  // namespace

bool is_whole_pass(const Candidate& loop) {
  const bool is_deep = loop.has(kAttention) ? loop[kAttention] > kMaxAttentionsInALayer
                                            : loop[kProducts] > kMaxProductsInALayer;
  // Only a transformer's layers are ever fetched from the host one by one.
  const bool takes_input = loop.has(kUploads) && !loop.has(kAttention);
  return is_deep || (loop.has(kProducts) && (takes_input || loop.has(kModelEnds) ||
                                             loop.has(kTokenPicks) || loop.has(kOptimiser)));
}

bool is_transformer_layer(const Candidate& loop) {
  return loop.has(kProducts) && loop.has(kAttention) && loop.has(kNorms) && !is_whole_pass(loop);
}

bool is_sweep(const Candidate& loop) {
  if (loop.has(kOptimiser) || loop.has(kTokenPicks)) {
    return false;  // Sequences grow, and so may the images of a training run.
  }
  // A size that is run several times in a row is a stage, and stages do not come back.
  constexpr std::size_t kMinPassesOfAStage = 3;
  const std::vector<Interval>& intervals = loop.recurrence->intervals();
  std::map<std::uint32_t, std::vector<double>> work_by_size;
  double changes = 0;
  for (auto interval = intervals.begin(); interval != intervals.end(); ++interval) {
    work_by_size[interval->mix.shapes()].push_back(interval->totals.work);
    changes += interval != intervals.begin() && interval->mix.shapes() != interval[-1].mix.shapes()
                   ? 1
                   : 0;
  }
  std::vector<double> stages;
  double in_stages = 0;
  double longest = 0;
  for (const auto& [size, work] : work_by_size) {
    if (work.size() >= kMinPassesOfAStage) {
      stages.push_back(median_of(work));
      in_stages += static_cast<double>(work.size());
      longest = std::max(longest, static_cast<double>(work.size()));
    }
  }
  const auto count = static_cast<double>(intervals.size());
  return stages.size() >= 3 && in_stages > count / 2 && longest < 0.75 * count &&
         changes < count - in_stages + 3 * static_cast<double>(stages.size()) &&
         changes < count / 2 && std::ranges::max(stages) > 1.5 * std::ranges::min(stages);
}

// A classifier also attends and picks, but it has no prefill.
bool decodes(const Candidate& loop, const Candidate* outer, const StackRole& role) {
  if (!loop.has(kProducts) || loop.has(kOptimiser) || loop.has(kBackward)) {
    return false;
  }
  if (role.in_decoder || !loop.has(kTokenPicks) || !loop.has(kAttention) || !loop.has(kNorms)) {
    return role.in_decoder;
  }
  const std::vector<Interval>& passes = loop.recurrence->intervals();
  const auto prefills = std::ranges::count_if(
      passes, [&](const Interval& pass) { return pass.mix[kProducts] > 1.5 * loop[kProducts]; });
  const double tiny_share = loop[kTinyGrids] / std::max(loop.launches - loop[kProducts], 1.0);
  // A short prompt takes no longer than a token, and a burst may hold no prefill at all. Requests
  // then still show by their lengths, which differ.
  const bool may_hide_prefills = prefills > 0 || loop.recurrence->was_interrupted() ||
                                 (outer != nullptr && outer->alike_share <= 0.6);
  // With a large batch few grids are tiny, but prompts keep joining it.
  const bool admits_prompts =
      prefills >= 3 && (tiny_share > 0.2 || std::ranges::any_of(passes, &Interval::graph));
  return role.in_generate || (outer != nullptr && follows_a_prefill(loop, *outer)) ||
         (may_hide_prefills && tiny_share > 0.5) || admits_prompts;
}

bool alternates(const Candidate& loop) {
  std::array<std::vector<double>, 2> work;
  for (const Interval& pass : loop.recurrence->intervals()) {
    work.at(pass.number % 2).push_back(pass.totals.work);
  }
  if (work[0].size() < 3 || work[1].size() < 3) {
    return false;
  }
  std::ranges::sort(work, {}, median_of);
  std::ranges::for_each(work, std::ranges::sort);
  return work[1][work[1].size() / 4] > 1.2 * work[0][work[0].size() * 3 / 4];
}

bool has_one_batch_size(std::span<const KernelHistory> kernels) {
  const auto picks = [](const KernelHistory& kernel) {
    return kernel.mix[kTokenPicks] * kernel.tracks.front().recurrence.marks();
  };
  return !kernels.empty() && std::ranges::max_element(kernels, {}, picks)->has_one_size;
}

bool takes_turns(const Candidate& inner, const Candidate& outer) {
  return inner.alike_share < 0.6 && outer.alike_share > std::max(0.55, 1.4 * inner.alike_share) &&
         outer.launches <= kMaxPassesInAStep * inner.launches;
}

}  // namespace utilyze::analysis
