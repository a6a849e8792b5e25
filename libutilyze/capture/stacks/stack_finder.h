// Decides which stack a call belongs to: Python's, the forward line of a backward node, or native.
#pragma once

#include "capture/core/frame_table.h"
#include "capture/pytorch/autograd.h"
#include "capture/stacks/launching_threads.h"
#include "capture/threads/python_stacks.h"

namespace utilyze::capture {

/// Thread-safe.
class StackFinder {
 public:
  StackFinder(FrameTable& frames, bool takes_native)
      : python(frames), frames_(frames), takes_native_(takes_native) {}

  /// `thread` is the calling one.
  StackId own_stack(LaunchingThread& thread);

  PythonStacks python;
  Autograd autograd;
  LaunchingThreads threads;

 private:
  StackId backward_frame(LaunchingThread& thread);
  StackId backward_call(LaunchingThread& thread);

  FrameTable& frames_;
  bool takes_native_;
};

}  // namespace utilyze::capture
