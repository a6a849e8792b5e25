// Hears from PyTorch's caching allocator when it runs out of memory, and what it hands out.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <functional>

#include "nvidia/memory_calls.h"

namespace utilyze::capture {

/// The allocator's methods are not exported, so they are taken by name from its library's table of
/// symbols, and called only if its virtual table has them. Thread-safe. There is one per process,
/// and it is never destroyed.
class CachingAllocator {
 public:
  /// It is called under the allocator's lock.
  using Listener = std::function<void(const nvidia::MemoryCall&)>;

  /// Failures are always reported, and tensors only `with_tensors`.
  CachingAllocator(Listener listener, bool with_tensors)
      : listener_(std::move(listener)), with_tensors_(with_tensors) {}

  /// Call it within each of the driver's allocations. The first that the allocator asks for shows
  /// that it is set up, and comes before its first tensor.
  void attach_if_calling();

  [[nodiscard]] bool is_attached() const { return state_ == State::kAttached; }

 private:
  enum class State : std::uint8_t { kUnseen, kAttached, kRefused };

  bool attach(const char* path, std::uintptr_t base);
  void report(const nvidia::MemoryCall& call) noexcept;

  Listener listener_;
  bool with_tensors_;
  std::atomic<State> state_ = State::kUnseen;
  std::atomic<int> tries_left_ = 256;
  pid_t pid_ = 0;
};

}  // namespace utilyze::capture
