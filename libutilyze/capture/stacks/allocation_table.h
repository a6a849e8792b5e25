// Follows the device memory that the application holds, to tell when an allocation ends.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "capture/core/frame_table.h"
#include "nvidia/memory_calls.h"

namespace utilyze::capture {

/// Thread-safe. Its lock is held while it reports.
class AllocationTable {
 public:
  /// `report` gets each allocation and each release, without a time.
  explicit AllocationTable(std::function<void(Allocation)> report) : report_(std::move(report)) {}

  /// `stack` is that of the call, if it allocates.
  void add(const nvidia::MemoryCall& call, StackId stack);
  void end_context(CUcontext context);

 private:
  struct Block {
    Allocation record;
    CUcontext context = nullptr;
  };

  /// A block lasts while any address or handle refers to it.
  using References = std::multimap<std::uint64_t, std::shared_ptr<const Block>>;

  References::iterator drop(References& references, References::iterator reference);

  std::function<void(Allocation)> report_;
  std::mutex mutex_;
  References addresses_;
  References handles_;
};

}  // namespace utilyze::capture
