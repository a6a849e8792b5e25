#include "analysis/stacks/device_memory.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace utilyze::analysis {

void DeviceMemory::advance(Time horizon) {
  changes_.take_before(horizon, [this](const Change& change) {
    std::uint64_t& held =
        changed_since_.try_emplace(change.stack, held_at_peak[change.stack]).first->second;
    if (change.released) {
      const std::uint64_t freed = std::min(change.bytes, held);
      held -= freed;
      bytes_ -= std::min(freed, bytes_);
      return;
    }
    add_to(held, change.bytes);
    add_to(bytes_, change.bytes);
    if (bytes_ > peak.bytes) {
      peak = {bytes_, change.start};
      for (const auto& [stack, bytes] : changed_since_) {
        held_at_peak[stack] = bytes;
      }
      changed_since_.clear();
    }
  });
}

}  // namespace utilyze::analysis
