// Keeps an application that launches without a break from starving CUPTI's own thread.
//
// Once the profiler is initialised (CUPTI 13.0), a launch holds a lock that CUPTI needs to complete
// buffers, also while it waits for room in the GPU's queue. A loop of such launches takes the lock
// again at once, so no buffer is completed and memory grows by 240 bytes a kernel. While that
// lasts, we pause the launching thread briefly between launches.
#pragma once

#include <atomic>
#include <functional>
#include <utility>

#include "base/worker.h"
#include "capture/core/collector.h"
#include "nvidia/callbacks.h"

namespace utilyze::capture {

class LaunchPacer final : public Collector, public nvidia::LaunchListener {
 public:
  /// `is_starved` tells whether CUPTI is stuck now. `watch` enables or disables the pacer's launch
  /// hook, which costs time.
  LaunchPacer(std::function<bool()> is_starved, std::function<void(bool)> watch)
      : is_starved_(std::move(is_starved)), watch_(std::move(watch)) {}

  void tick() override { update(Clock::now()); }
  void rest() override;
  void update(Clock::time_point now);

  void launch_starting(const nvidia::Launch& launch) override;
  void launch_returned(bool succeeded) override;

 private:
  std::function<bool()> is_starved_;
  std::function<void(bool)> watch_;
  std::atomic<bool> watching_ = false;
  Clock::time_point last_starved_;
  std::atomic<bool> starved_ = false;
};

}  // namespace utilyze::capture
