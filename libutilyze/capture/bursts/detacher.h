// Takes CUPTI out of the process between bursts, since it slows every launch even while it records
// nothing.
//
// cuptiFinalize is safe only as a call of the runtime returns, and it waits for the GPU. So it is
// made when the application has just waited itself, and no other stream has work left. After a
// graph was traced, it kills the host at the next replay. Beside a graph that was only seen through
// callbacks it is safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "nvidia/callbacks.h"
#include "nvidia/trace_clock.h"

namespace utilyze::capture {

class Detacher {
 public:
  /// Each detachment leaks this much device memory in CUPTI 13.0.
  static constexpr std::uint64_t kLeakBytes = 600'000;

  Detacher(const nvidia::Api& api, nvidia::TraceClock& clock, nvidia::Subscriber& subscriber)
      : api_(api), clock_(clock), subscriber_(subscriber) {}

  /// From now on CUPTI is never detached.
  void rule_out() { is_ruled_out_ = true; }
  [[nodiscard]] bool is_ruled_out() const { return is_ruled_out_; }

  /// Detaches at the application's next wait. Until disarm(), no other thread may call CUPTI.
  void arm(std::vector<CUcontext> contexts);

  /// False if detaching has begun, and does not end.
  bool disarm();

  // For the subscriber's callbacks. Waiting for the GPU would break a capture that is under way.
  void wait_returned();
  void graph_building(int captures);

  [[nodiscard]] bool is_detaching() const { return state_ == State::kDetaching; }
  [[nodiscard]] std::uint64_t count() const { return count_; }
  /// When CUPTI was last detached; 0 if never.
  [[nodiscard]] Time detached_at() const { return detached_at_; }

 private:
  enum class State : std::uint8_t { kIdle, kArmed, kDetaching };

  [[nodiscard]] bool may_be_capturing() const;

  const nvidia::Api& api_;
  nvidia::TraceClock& clock_;
  nvidia::Subscriber& subscriber_;
  std::vector<CUcontext> contexts_;
  std::atomic<State> state_ = State::kIdle;
  std::atomic<bool> is_ruled_out_ = false;
  std::atomic<std::uint64_t> count_ = 0;
  std::atomic<Time> detached_at_ = 0;
  std::atomic<int> open_captures_ = 0;
  std::atomic<Time> built_at_ = 0;
};

}  // namespace utilyze::capture
