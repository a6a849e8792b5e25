// A thread of ours inside the host. It takes no signals, lets no exception out, and is waited for
// only up to a limit, so a call that hangs in the driver or on a disk cannot hang the host.
#pragma once

#include <utilyze/status.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <ctime>
#include <functional>
#include <memory>
#include <mutex>

namespace utilyze {

using Clock = std::chrono::steady_clock;

/// The wall clock, in nanoseconds.
inline std::uint64_t wall_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline std::chrono::nanoseconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// How long the host waits for any one step of ours.
inline constexpr std::chrono::seconds kStepTimeout{3};

/// A flag that threads can wait for.
class Signal {
 public:
  void raise();
  [[nodiscard]] bool raised() const;

  /// True as soon as it is raised; false after `limit`.
  bool wait(Clock::duration limit) const;  // NOLINT(modernize-use-nodiscard): also used to sleep.

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  bool raised_ = false;
};

class Worker {
 public:
  /// `body` should return soon after its argument is raised. It may outlive this object, and what
  /// it refers to must live as long.
  using Body = std::function<void(const Signal& stop)>;

  Status start(const char* name, Body body);

  void request_stop() { state_->stop.raise(); }

  /// Asks the thread to stop. False if it is still running after `limit`.
  bool stop(Clock::duration limit = kStepTimeout);

 private:
  struct State {
    Signal stop;
    Signal done;
    std::atomic<bool> started = false;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

/// False if `condition` does not hold after `limit`.
bool poll_until(const std::function<bool()>& condition, Clock::duration limit = kStepTimeout,
                Clock::duration period = std::chrono::milliseconds(1));

/// Runs `task` on a thread of its own. False if it is not done after `limit`.
bool run_bounded(const char* name, Clock::duration limit, std::function<void()> task);

}  // namespace utilyze
