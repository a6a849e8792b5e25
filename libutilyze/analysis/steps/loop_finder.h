// Finds one process's loops on one device, in one pass over its kernels and in bounded memory.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/steps/loop_choice.h"

namespace utilyze::analysis {

class LoopFinder {
 public:
  /// With `keep_all_steps`, a loop's steps are never reduced to a sample.
  explicit LoopFinder(bool keep_all_steps) : keep_all_steps_(keep_all_steps) {}

  /// `name` numbers the kernel names from 0. Call it before a name's first launch.
  void add_name(std::uint32_t name, const KernelKind& kind, std::uint32_t subject);

  /// In order of their starts. `totals()` gives the device's, up to that start.
  template <class GetTotals>
  void add_kernel(std::uint32_t name, Time start, Time end, const GetTotals& totals) {
    const auto now = [&] { return moment(start, totals()); };
    KernelHistory& kernel = kernels_[name];
    stored_ += interruptions_ == 0 || kernel.has_run_since(resumed_at_)
                   ? kernel.add(launches_, now)
                   : kernel.resume(launches_, resumed_at_, now);
    ++launches_;
    mix_.add(kernels_[name].mix);
    work_ += end - start;
    if (stored_ > max_stored_) {
      make_room();
    }
  }

  /// Brings into the cache what add_kernel() will need.
  void prefetch(std::uint32_t name) const {
    for (const KernelHistory::Track& track : kernels_[name].tracks) {
      __builtin_prefetch(&track);
    }
  }
  /// Any number of launches is missing before the next.
  void interrupt() {
    ++interruptions_;
    resumed_at_ = launches_;
  }

  /// The first work of an NVTX range that is named like a step starts now.
  void add_step_range(Time start, const Totals& totals);

  [[nodiscard]] Moment moment(Time time, Totals totals) const {
    totals.work = static_cast<double>(work_);
    return {time, launches_, totals, mix_, interruptions_};
  }

  /// They point into this object.
  [[nodiscard]] std::vector<Loop> loops() const {
    return choose_loops(kernels_, ranges_, moment(0, {}));
  }

 private:
  static constexpr std::size_t kMinBudget = 8192;

  void make_room();

  bool keep_all_steps_;
  std::vector<KernelHistory> kernels_;
  Recurrence ranges_;
  std::uint64_t launches_ = 0;
  std::uint64_t work_ = 0;
  std::uint32_t interruptions_ = 0;
  std::uint64_t resumed_at_ = 0;
  KernelMix mix_;
  std::size_t stored_ = 0;  // Intervals, over all recurrences.
  std::size_t max_stored_ = kMinBudget;
};

}  // namespace utilyze::analysis
