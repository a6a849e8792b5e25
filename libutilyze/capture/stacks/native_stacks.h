// Takes the stacks of compiled code with the compiler's unwinder, as addresses within binaries.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>

#include "capture/core/frame_table.h"

namespace utilyze::capture {

/// Belongs to one thread.
///
/// Unwinding takes some hundred nanoseconds a frame, so each stack is unwound only once. The places
/// that held its return addresses are remembered. If the stack pointer is the same again and the
/// first place holds the same address, the caller's frame is the same, and so the next place is
/// known too. A stack that was seen before thus costs one load a frame.
class NativeStacks {
 public:
  /// The calling thread's stack, without the frames of libutilyze, CUPTI and the driver.
  StackId own_stack(FrameTable& frames);

  /// One call: where it returns to, and the address at which that is stored, or 0.
  struct Call {
    std::uintptr_t return_address = 0;
    std::uintptr_t slot = 0;
  };

 private:
  /// Either where to look next, or the stack.
  struct Step {
    std::uintptr_t slot = 0;
    StackId stack = 0;
  };

  [[nodiscard]] bool is_on_own_stack(std::uintptr_t address);
  void remember(std::uintptr_t origin, std::span<const Call> calls, StackId stack);

  std::unordered_map<std::uint64_t, Step> steps_;  // By the hash of all that led there.
  std::uintptr_t stack_low_ = 0;
  std::uintptr_t stack_high_ = 0;
};

/// The binary whose code has called CUDA on this thread. Empty if it is unknown. It lasts as long
/// as `frames`. Only CUDA's own frames are unwound.
std::string_view calling_binary(FrameTable& frames);

}  // namespace utilyze::capture
