// A thread's sample, once its stacks are the profile's.
#pragma once

#include "profile/contexts.h"

namespace utilyze::analysis {

struct ThreadSpan {
  Time start = 0;
  Time end = 0;
  StackId stack = 0;
  StackId cause = 0;
  std::uint32_t looks = 1;
  ThreadState state = ThreadState::kUnknown;
  bool holds_gil = false;

  [[nodiscard]] StackId blamed() const { return cause != 0 ? cause : stack; }
  [[nodiscard]] double ns() const { return static_cast<double>(end - start); }
};

}  // namespace utilyze::analysis
