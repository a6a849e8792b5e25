#include "analysis/steps/loop_finder.h"

#include <algorithm>
#include <map>

#include "analysis/steps/kernel_loops.h"
#include "analysis/steps/stack_loops.h"
#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMaxLoops = 6;
constexpr double kMinShareOfStackLoops = 0.25;
constexpr std::size_t kMaxStepsOfALoop = 16'384;
/// Enough to tell whether a recurrence is regular, should it become one of the loops later.
constexpr std::size_t kMinIntervals = 24;
/// Thousands of kernels in no fixed order have so many recurrences that each must keep fewer.
constexpr std::size_t kMaxIntervalsOfOthers = 200'000;
constexpr std::size_t kMaxIntervalsOfLines = 40'000;
constexpr std::size_t kFewestIntervals = 4;
/// A recurrence with this many launches to an interval is likelier to become one, and grows slowly.
constexpr std::uint64_t kLongIntervalLaunches = 100;
constexpr std::size_t kMaxLongIntervals = 1024;
/// Most of those mark the same steps, so only a few with the same count are kept in reserve.
constexpr std::size_t kReservesOfACount = 3;
constexpr std::size_t kMaxReserves = 48;

bool has_long_intervals(const Recurrence& recurrence) {
  return recurrence.last_launch() - recurrence.first().launch >=
         kLongIntervalLaunches * (recurrence.marks() - 1);
}

/// A loop with a single statement has no line that is left and entered again, but kernels show it.
void add_inner_loop(const std::vector<Loop>& in_kernels, const Moment& end,
                    std::vector<Loop>& loops) {
  Loop& outer = loops.front();
  const auto inner = std::ranges::find_if(in_kernels, [&](const Loop& loop) {
    return loop.marks.marks() >= 3 * outer.marks.marks() &&
           loop.marks.first() < outer.marks.end() &&
           (is_whole_pass(loop.marks) || !outer.marks.has(KernelMix::Part::kProducts));
  });
  if (inner == in_kernels.end()) {
    return;
  }
  Loop loop{inner->marks, LoopKind::kIteration, outer.marks.recurrence, true};
  const auto replays = static_cast<double>(end.replays);
  const bool is_in_graphs = replays >= outer.marks.marks() && loop.marks.marks() > 1.5 * replays;
  if (!is_in_graphs && is_round(outer.marks, loop.marks, is_whole_pass(loop.marks))) {
    loop.kind = inner->kind == LoopKind::kToken ? LoopKind::kToken : LoopKind::kStep;
    outer.kind = LoopKind::kRound;
    std::swap(loop.shares_time, outer.shares_time);
  }
  loops.insert(loop.shares_time ? loops.end() : loops.begin(), loop);
}

}  // namespace

void LoopFinder::add_shape(const WorkRole& role, std::uint32_t subject) {
  kernels_.resize(std::max<std::size_t>(kernels_.size(), role.name + 1));
  KernelHistory& kernel = kernels_[role.name];
  if (!kernel.first_size) {
    kernel.mix = KernelMix(role.traits, role.name);
    kernel.subject = subject;
    kernel.first_size = role.size;
  }
  kernel.has_one_size = kernel.has_one_size && role.size == kernel.first_size;
}

std::vector<Loop> LoopFinder::candidates(const Moment& end, bool may_go_on) const {
  std::vector<Loop> loops = loops_in_stacks(tree_, kernels_);
  // After each interruption, stacks lose a pass. Short bursts do not have that many.
  const bool is_cut_up =
      !loops.empty() && loops.front().marks.whole_count < 2 * (interruptions_ - 1.0);
  // A loop that warms up before a graph is captured is not the program's.
  const double work = total_of(loops, [](const Loop& loop) {
    return loop.shares_time ? 0 : loop.marks.mean_work() * loop.marks.marks();
  });
  if (loops.empty() || is_cut_up || work < kMinShareOfStackLoops * tree_.work()) {
    loops = loops_in_kernels(kernels_, end, may_go_on);
  } else if (loops.size() == 1 && loops.front().kind == LoopKind::kStep) {
    add_inner_loop(loops_in_kernels(kernels_, end, may_go_on), end, loops);
  }
  return loops;
}

std::vector<Loop> LoopFinder::loops(const Moment& end) const {
  std::vector<Loop> loops = candidates(end, false);
  marked_.add_to(loops, end);
  loops.resize(std::min(loops.size(), kMaxLoops));
  return loops;
}

// The recurrences that are loops so far keep their steps, and all others only a sample.
void LoopFinder::make_room(const Totals& totals) {
  std::vector<const Recurrence*> chosen;
  for (const Loop& loop : candidates(moment(0, totals), true)) {
    chosen.insert(chosen.end(), {loop.marks.recurrence, loop.outer});
  }
  std::map<std::uint64_t, std::size_t> reserves_by_count;
  std::size_t reserves = 0;
  const auto is_reserve = [&](const Recurrence& recurrence) {
    const bool is_wanted = recurrence.is_complete() &&
                           recurrence.intervals().size() > kMinIntervals &&
                           has_long_intervals(recurrence);
    return is_wanted &&
           (keep_all_steps_ || (reserves_by_count[recurrence.marks()]++ < kReservesOfACount &&
                                reserves++ < kMaxReserves));
  };
  std::size_t tracks = 1;
  for (const KernelHistory& kernel : kernels_) {
    tracks += kernel.tracks.size();
  }
  const std::size_t few =
      std::clamp(kMaxIntervalsOfOthers / tracks, kFewestIntervals, kMinIntervals);
  stored_ = 0;
  const auto thin = [&](Recurrence& recurrence, bool is_marked, std::size_t of_others) {
    const bool is_loop = is_marked || std::ranges::find(chosen, &recurrence) != chosen.end();
    recurrence.set_favoured(is_loop);
    if (!is_loop || !keep_all_steps_) {
      of_others =
          !is_loop && of_others == few && is_reserve(recurrence) ? kMaxLongIntervals : of_others;
      recurrence.thin(is_loop ? kMaxStepsOfALoop : of_others);
    }
    stored_ += recurrence.intervals().size();
  };
  for (Recurrence* recurrence : marked_.recurrences()) {
    thin(*recurrence, true, few);
  }
  const std::vector<Recurrence*> of_lines = tree_.recurrences();
  for (Recurrence* recurrence : of_lines) {
    thin(*recurrence, false,
         std::clamp(kMaxIntervalsOfLines / of_lines.size(), kMinIntervals, kMaxLongIntervals));
  }
  for (KernelHistory& kernel : kernels_) {
    for (KernelHistory::Track& track : kernel.tracks) {
      thin(track.recurrence, false, few);
    }
  }
  max_stored_ = stored_ + std::max(kMinBudget, stored_ / 2);
}

}  // namespace utilyze::analysis
