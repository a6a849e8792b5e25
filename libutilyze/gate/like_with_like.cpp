// Whether two sides did the same work, and the comparison of what they have in common, size by
// size.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "gate/comparison.h"
#include "gate/explanation.h"
#include "report/units.h"

namespace utilyze::gate {

namespace {

/// One size's launches differ more between runs than all of a kernel's do.
constexpr double kSizeDrift = 0.02;
/// Launches that vary by more than this work on several sizes, although their grids are alike.
constexpr double kMaxSpreadOfASize = 0.1;
/// With less of the base's work than this, and nothing in its place, a run did something else.
constexpr double kMinCommonPct = 50;

const SizeFigures* size_in(const KernelFigures* kernel, const LaunchShape& shape) {
  if (kernel == nullptr) {
    return nullptr;
  }
  const auto found = std::ranges::find(kernel->sizes, shape.key(),
                                       [](const SizeFigures& size) { return size.shape.key(); });
  return found == kernel->sizes.end() ? nullptr : &*found;
}

}  // namespace

void Comparison::judge_sizes(KernelChange& change) const {
  const KernelFigures& first = *runs_of(base_, change.key).front();
  const double threshold = threshold_of(change.key);
  for (const SizeFigures& size : first.sizes) {
    const auto is_alike = [&](const Run& run) {
      const SizeFigures* own = size_in(run.kernel(change.key), size.shape);
      return own != nullptr &&
             (own->count == size.count || std::sqrt(own->trimmed.variance * own->count) <=
                                              kMaxSpreadOfASize * own->trimmed.total_ns);
    };
    // The smallest size of a sweep has little of the time, but is run as often as any.
    const double share_pct =
        std::max(share(size.trimmed.total_ns, base_ns_),
                 by_steps_ ? 0 : share(size.count, base_.front().sum(&KernelFigures::count)));
    if (share_pct < budget_.min_share_pct || !std::ranges::all_of(runs_, is_alike)) {
      continue;
    }
    const auto launch = [&](const Run& run) {
      const SizeFigures& own = *size_in(run.kernel(change.key), size.shape);
      const double ns = own.trimmed.total_ns / own.count;
      return Observation{
          ns, ns, own.trimmed.variance / own.count / own.count + kLaunchDriftNs * kLaunchDriftNs};
    };
    Change one{change.id, change.label};
    measure(one, launch, Rule{threshold / 100, kSizeDrift});
    excuse_by_clocks(one, threshold);
    const double loss_ns = size.count * (one.next.value_or(0) - one.base.value_or(0));
    if (one.verdict == Verdict::kSlower && loss_ns > change.size_loss_ns) {
      change.size_loss_ns = loss_ns;
      change.below_floor = false;
      change.verdict = Verdict::kSlower;
      change.explanation =
          fmt::format("{} with a grid of {}, where a launch takes {}", one.explanation,
                      sizes_of(size.shape.grid),
                      from_to(one.base.value_or(0), one.next.value_or(0), Unit::kNanoseconds));
    }
  }
}

std::optional<std::string> Comparison::why_unlike(const std::vector<KernelChange>& kernels) const {
  bool any_in_common = false;
  double common_ns = 0;
  bool has_other_work = false;
  for (const KernelChange& change : kernels) {
    if (change.only_starts_up) {
      continue;
    }
    const bool is_in_both = change.presence == Presence::kBoth;
    any_in_common = any_in_common || is_in_both;
    common_ns +=
        change.base.value_or(0) * std::min(share(change.next_count, change.base_count) / 100, 1.0);
    // Fewer launches of a larger size, or of a fused kernel, can do all of the work.
    if (change.presence != Presence::kVanished &&
        share(change.next.value_or(0), next_ns_) >= kMinCommonPct / 5) {
      const KernelFigures& now = *runs_of(next_, change.key).front();
      has_other_work = has_other_work || !is_in_both || change.next_count > change.base_count ||
                       (!now.shapes.empty() &&
                        !has_size(*runs_of(base_, change.key).front(), now.shapes.front()));
    }
  }
  if (!any_in_common) {
    return "the two sides have no kernel in common, so they may be different programs";
  }
  if (by_steps_ || has_other_work || share(common_ns, base_ns_) >= kMinCommonPct) {
    return std::nullopt;
  }
  return fmt::format(
      "the new side has only {:.0f}% of the base's work and nothing in its place, so it may have "
      "ended early or run only a part",
      share(common_ns, base_ns_));
}

}  // namespace utilyze::gate
