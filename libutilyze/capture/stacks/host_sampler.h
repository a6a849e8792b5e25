// Samples where the launching threads are while none of them calls the driver.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "base/worker.h"
#include "capture/core/window.h"
#include "capture/stacks/stack_finder.h"
#include "nvidia/trace_clock.h"

namespace utilyze::capture {

/// Asking the GPU whether its queues are empty would disturb the application. But they can only run
/// empty while nothing is launched, so that is when samples are taken, and the report uses those
/// that fall into a gap. Only the samples of the thread that ends the silence are kept, because
/// that is the thread that the GPU waited for. Autograd's thread counts as the one that called it.
class HostSampler {
 public:
  HostSampler(StackFinder& finder, const nvidia::TraceClock& clock, const Window& window,
              std::function<void(const HostSample&)> report)
      : finder_(finder), clock_(clock), window_(window), report_(std::move(report)) {}

  Status start();
  void stop();

 private:
  using Threads = std::vector<std::shared_ptr<const LaunchingThread>>;

  struct Watched {
    std::uint64_t calls = 0;
    std::vector<HostSample> samples{};
    bool awaits_backward = false;  // It was last seen waiting for autograd's thread.
  };

  /// Returns how long to sleep.
  Clock::duration look();
  void sample(const LaunchingThread& thread, const Threads& all, Time now);

  StackFinder& finder_;
  const nvidia::TraceClock& clock_;
  const Window& window_;
  std::function<void(const HostSample&)> report_;
  Worker worker_;
  std::map<std::uint64_t, Watched> watched_;  // By thread id.
  Time last_look_ = 0;
  Time silent_since_ = 0;
};

}  // namespace utilyze::capture
