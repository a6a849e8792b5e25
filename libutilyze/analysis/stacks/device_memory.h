// Follows one device's memory: its peak, whether it grows, and who holds it.
#pragma once

#include <optional>
#include <vector>

#include "analysis/common/time_order.h"
#include "profile/contexts.h"
#include "profile/device.h"
#include "profile/steps.h"

namespace utilyze::analysis {

/// What is allocated over time, from the driver or as tensors.
class MemoryLevel {
 public:
  struct Holdings {
    std::uint64_t bytes = 0;
    Time time = 0;
    StackSums by_stack{};
  };

  void change(Time time, StackId stack, std::uint64_t bytes, bool released);

  [[nodiscard]] const Holdings& now() const { return now_; }
  /// The highest level from `from` until `until`. Null if it did not rise meanwhile.
  [[nodiscard]] const Holdings* peak(Time from = 0, Time until = kEndOfTime) const;

 private:
  Holdings now_;
  std::vector<Holdings> peaks_;  // Each of an equal number of allocations.
  std::size_t allocations_in_each_ = 1;
  std::size_t allocations_ = 0;
  std::vector<StackId> changed_;  // Since the last of those peaks. They may repeat.
};

class DeviceMemory {
 public:
  /// In any order, but not before a horizon that was already given.
  void add(const Allocation& record, StackId stack) { changes_.push({record, stack}); }
  void advance(Time horizon);

  /// Once it has been advanced to the end. `loop` is the main one, if there is one, and its steps
  /// are steady from `steady_from`. Returns what each stack holds at the peak, if that is known.
  StackSums report(const Stacks& stacks, bool is_pool, const LoopRow* loop, Time steady_from,
                   DeviceRow& row) const;

 private:
  struct Change : Allocation {
    StackId holder = 0;
  };

  TimeQueue<Change> changes_;
  MemoryLevel allocated_;
  MemoryLevel tensors_;
  std::optional<Change> failure_;
  MemoryLevel::Holdings tensors_at_failure_;
};

}  // namespace utilyze::analysis
