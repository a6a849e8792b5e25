// Finds one process's loops on one device, in one pass over its work and in bounded memory.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/steps/call_tree.h"
#include "analysis/steps/marked_loops.h"
#include "analysis/time/time_ledger.h"

namespace utilyze::analysis {

/// A kernel, copy or memset, with all that may tell which pass of a loop it belongs to.
struct LoopWork {
  const WorkRole& role;
  Time start = 0;
  Time end = 0;
  const StackRole& stack;
  std::uint32_t frame = 0;  ///< Its stack's position.
  std::uint32_t lane = 0;   ///< As for CallTree.
  bool in_step = false;     ///< As for MarkedLoops, and so is in_update.
  bool in_update = false;
};

class LoopFinder {
 public:
  /// With `keep_all_steps`, a loop's steps are never reduced to a sample.
  LoopFinder(const std::vector<PositionFrame>& frames, bool keep_all_steps)
      : frames_(frames), keep_all_steps_(keep_all_steps) {}

  /// Call it before a kernel shape's first launch.
  void add_shape(const WorkRole& role, std::uint32_t subject);

  // In order of their starts. `totals()` gives the device's, up to that start.
  template <class GetTotals>
  void add_work(const LoopWork& work, const GetTotals& totals) {
    const auto now = [&] { return moment(work.start, totals()); };
    const bool is_kernel = work.role.kind != WorkKind::kTransfer;
    marked_.add_work(work.start, work.end, work.in_step,
                     work.in_update || work.stack.activity == Activity::kOptimiser, now);
    marked_.has_update_ranges = marked_.has_update_ranges || work.in_update;
    if (work.frame != 0 || tree_.nodes().size() > 1) {
      stored_ += tree_.add(frames_, work.frame, work.lane, work.stack,
                           is_kernel ? work.end - work.start : 0, now);
    }
    if (is_kernel) {
      KernelHistory& kernel = kernels_[work.role.name];
      stored_ += interruptions_ == 0 || kernel.has_run_since(resumed_at_)
                     ? kernel.add(launches_, now)
                     : kernel.resume(launches_, resumed_at_, now);
      count(work, kernel.mix);
    } else {
      mix_.add(KernelMix::Part::kUploads, work.role.uploads);
    }
    if (stored_ > max_stored_) {
      make_room(totals());
    }
  }
  void add_step_range(std::uint32_t name, Time start, Time host_ns, const Totals& totals) {
    marked_.add_step(name, moment(start, totals), host_ns);
    ++stored_;
  }
  /// After the first node of a graph's replay was added.
  void add_replay(std::uint32_t graph) {
    graph_ = graph;
    ++replays_;
  }
  /// Any number of launches is missing before the next.
  void interrupt() {
    ++interruptions_;
    resumed_at_ = launches_;
    tree_.interrupt();
  }

  /// Brings into the cache what add_work() will need.
  void prefetch(std::uint32_t name) const {
    for (const KernelHistory::Track& track : kernels_[name].tracks) {
      __builtin_prefetch(&track);
    }
  }

  [[nodiscard]] Moment moment(Time time, Totals totals) const {
    totals.work = static_cast<double>(work_);
    return {time, launches_, totals, mix_, interruptions_, graph_, replays_};
  }

  /// The main loop comes first. They point into this object.
  [[nodiscard]] std::vector<Loop> loops(const Moment& end) const;

 private:
  static constexpr std::size_t kMinBudget = 8192;

  void count(const LoopWork& work, const KernelMix& of_name) {
    ++launches_;
    work_ += work.end - work.start;
    mix_.add(of_name, work.role.size);
    mix_.add(KernelMix::Part::kTinyGrids, work.role.is_tiny);
    if (const Activity activity = work.stack.activity;
        activity != Activity::kProgram || work.in_update) {
      mix_.add(KernelMix::Part::kBackward, activity == Activity::kBackward);
      mix_.add(KernelMix::Part::kTuning, activity == Activity::kCompiling);
      mix_.add(KernelMix::Part::kOptimiser, activity == Activity::kOptimiser || work.in_update);
    }
  }
  /// Those that stacks or kernels show. `may_go_on` is as for loops_in_kernels().
  [[nodiscard]] std::vector<Loop> candidates(const Moment& end, bool may_go_on) const;
  void make_room(const Totals& totals);

  const std::vector<PositionFrame>& frames_;
  bool keep_all_steps_;
  MarkedLoops marked_;
  CallTree tree_;
  std::vector<KernelHistory> kernels_;
  std::uint64_t launches_ = 0;
  std::uint64_t work_ = 0;
  std::uint32_t interruptions_ = 0;
  std::uint64_t resumed_at_ = 0;
  std::uint32_t graph_ = 0;
  std::uint32_t replays_ = 0;
  KernelMix mix_;
  std::size_t stored_ = 0;  // Intervals, over all recurrences.
  std::size_t max_stored_ = kMinBudget;
};

}  // namespace utilyze::analysis
