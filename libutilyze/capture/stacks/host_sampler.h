// Samples the threads of a process whose work is traced.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "base/worker.h"
#include "capture/core/window.h"
#include "capture/stacks/stack_finder.h"
#include "capture/threads/thread_watch.h"
#include "nvidia/trace_clock.h"

namespace utilyze::capture {

/// Each look goes into ThreadSamples, from which the report divides gaps that are shorter than the
/// distance between two looks.
///
/// Longer gaps get HostSamples. Asking the GPU whether its queues are empty would disturb the
/// application. But they can only run empty while nothing is launched, so that is when samples are
/// taken, and the report uses those that fall into a gap. Only the samples of the thread that ends
/// the silence are kept, because that is the thread that the GPU waited for. Autograd's thread
/// counts as the one that called it.
class HostSampler {
 public:
  HostSampler(StackFinder& finder, FrameTable& frames, const nvidia::TraceClock& clock,
              const Window& window, std::function<void(const HostSample&)> report)
      : finder_(finder),
        clock_(clock),
        window_(window),
        report_(std::move(report)),
        all_(finder.python, frames, log) {}

  Status start();
  void stop();

  ThreadLog log;

 private:
  using Threads = std::vector<std::shared_ptr<const LaunchingThread>>;

  struct Watched {
    std::uint64_t calls = 0;
    std::vector<HostSample> samples{};
    bool awaits_backward = false;  // It was last seen waiting for autograd's thread.
  };

  /// Returns the usual distance to the next.
  Clock::duration look();
  /// Whether any thread has called the driver since the last look.
  bool note_calls(const Threads& threads, Time now);
  void sample(const LaunchingThread& thread, const Threads& all, Time now);

  StackFinder& finder_;
  const nvidia::TraceClock& clock_;
  const Window& window_;
  std::function<void(const HostSample&)> report_;
  Worker worker_;
  std::map<std::uint64_t, Watched> watched_;  // By thread id.
  ThreadWatch all_;
  std::uint64_t launcher_ = 0;  // The thread that called the driver last, other than autograd's.
  Time launcher_since_ = 0;     // When another did; 0 if none ever has.
  Time last_look_ = 0;
  Time silent_since_ = 0;
};

}  // namespace utilyze::capture
