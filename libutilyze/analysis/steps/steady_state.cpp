#include "analysis/steps/steady_state.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

constexpr double kMinWorkPct = 50;

/// Loops with this share of the work leave so little else that their steps speak for the run.
constexpr double kNearlyAllWorkPct = 90;

/// The loops that are not within another, and do not hold another.
struct OuterLoops {
  explicit OuterLoops(std::span<const LoopSummary> loops) {
    for (const LoopSummary& loop : loops) {
      const LoopKind kind = loop.row.kind;
      if (loop.row.timed_count >= 2 &&
          (kind == LoopKind::kStep || kind == LoopKind::kOptimiserStep ||
           kind == LoopKind::kRequest || (kind == LoopKind::kToken && loop.row.is_main))) {
        work_pct += loop.row.work_pct;
        avoidable_short_ns += loop.typical.avoidable_short * static_cast<double>(loop.row.count);
        first = first == nullptr || loop.steady_from < first->steady_from ? &loop : first;
      }
    }
  }

  const LoopSummary* first = nullptr;  ///< Its steady steps come first.
  double work_pct = 0;
  double avoidable_short_ns = 0;  ///< If all their steps were typical.
};

}  // namespace

SteadyGaps steady_gaps(DeviceRow& device, Time startup_end, const GapLog& log,
                       std::span<const LoopSummary> loops, bool includes_startup) {
  SteadyGaps out;
  Gaps& gaps = device.gaps;
  device.time.idle_before_steady_ns = device.time.startup_idle_ns;
  gaps.longest_steady_ns = gaps.longest_ns;
  Time steady_from = device.time.startup_idle_ns > 0 ? startup_end : 0;
  const OuterLoops outer(loops);
  if (outer.work_pct >= kNearlyAllWorkPct &&
      gaps.avoidable_short_ns > whole(outer.avoidable_short_ns)) {
    gaps.tracing_ns = whole(static_cast<double>(gaps.tracing_ns) * outer.avoidable_short_ns /
                            static_cast<double>(gaps.avoidable_short_ns));
    gaps.avoidable_short_ns = whole(outer.avoidable_short_ns);
  }
  if (const LoopSummary* loop = outer.first; outer.work_pct >= kMinWorkPct && includes_startup &&
                                             log.is_complete_until(loop->steady_from)) {
    out.steady_from = steady_from = loop->steady_from;
    const GapLog::Summary before = log.summary([&](Time end) { return end <= steady_from; }, false);
    const GapLog::Summary after = log.summary([&](Time end) { return end > steady_from; }, true);
    // The steps of the warm-up have the gaps of any other step too.
    const auto warm_up = static_cast<double>(loop->row.warm_up_count);
    const std::uint64_t usual_ns = std::min(whole(warm_up * loop->typical.long_idle), before.ns);
    device.time.idle_before_steady_ns = before.ns - usual_ns;
    gaps.long_ns = after.ns + usual_ns;
    gaps.longest_steady_ns = after.longest_ns;
    gaps.long_count =
        after.count + std::min(whole(warm_up * loop->typical.long_gaps), before.count);
  }

  std::vector<std::pair<Time, Time>> slow;
  for (const LoopSummary& loop : loops) {
    for (const Interval& step :
         loop.row.is_main ? std::span(loop.slow) : std::span<const Interval>()) {
      slow.emplace_back(step.start, step.start + step.ns);
      gaps.in_slow_steps_ns += whole(step.totals.long_idle - loop.typical.long_idle);
      gaps.in_slow_steps_count += whole(step.totals.long_gaps - loop.typical.long_gaps);
    }
  }
  gaps.in_slow_steps_ns = std::min(gaps.in_slow_steps_ns, gaps.long_ns);
  gaps.in_slow_steps_count = std::min(gaps.in_slow_steps_count, gaps.long_count);
  std::ranges::sort(slow);
  const auto in_slow_step = [&](Time end) {
    const auto later = std::ranges::lower_bound(slow, std::pair<Time, Time>(end, 0));
    return later != slow.begin() && end <= std::prev(later)->second;
  };
  // With no second step to compare the first with, what looks like start-up may be the program.
  const bool repeats =
      std::ranges::any_of(loops, [](const LoopSummary& loop) { return loop.row.count > 1; });
  out.usual = log.summary(
      [&](Time end) { return (end > steady_from || !repeats) && !in_slow_step(end); }, true);
  out.slow = log.summary(in_slow_step, false);
  if (repeats) {
    out.startup = log.summary([&](Time end) { return end <= steady_from; }, false).by_stack;
  }
  gaps.longest_usual_ns = out.usual.longest_ns;
  return out;
}

}  // namespace utilyze::analysis
