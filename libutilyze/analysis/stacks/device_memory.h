// Follows one device's allocated memory, to find its peak and who held it then.
#pragma once

#include <cstdint>

#include "analysis/common/time_order.h"
#include "profile/contexts.h"
#include "profile/device.h"

namespace utilyze::analysis {

class DeviceMemory {
 public:
  /// In any order, but not before a horizon that was already given.
  void add(const Allocation& record, StackId stack) {
    changes_.push({record.start, record.bytes, stack, record.released});
  }

  void advance(Time horizon);

  // Once it has been advanced to the end.
  MemoryPeak peak;  ///< Without its holders.
  StackSums held_at_peak;

 private:
  struct Change {
    Time start = 0;
    std::uint64_t bytes = 0;
    StackId stack = 0;
    bool released = false;
  };

  TimeQueue<Change> changes_;
  std::uint64_t bytes_ = 0;
  StackSums changed_since_;  // What the stacks that have changed since the peak hold now.
};

}  // namespace utilyze::analysis
