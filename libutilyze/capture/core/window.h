// What the collectors see of the controller: its state, and the times at which recording was on.
#pragma once

#include <utilyze/records.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "capture/core/recording_state.h"

namespace utilyze::capture {

/// Thread-safe. Only the controller changes it.
class Window {
 public:
  [[nodiscard]] RecordingState state() const { return state_; }
  [[nodiscard]] bool is_open() const { return is_recording(state_); }
  [[nodiscard]] bool has_ended() const { return state_ == RecordingState::kEnded; }

  /// Whether marks and NVML's readings are kept, which they also are between bursts.
  [[nodiscard]] bool is_watching() const {
    const RecordingState state = state_;
    return is_recording(state) || state == RecordingState::kBetweenBursts;
  }

  /// Whether the window has ended, and the work launched before its end has had time to run.
  [[nodiscard]] bool is_over(Time now) const { return has_ended() && !covers(now, now); }

  /// Whether work that was launched while the window was open may have run in this interval.
  [[nodiscard]] bool covers(Time start, Time end) const { return overlaps(start, end, kTailNs); }

  [[nodiscard]] bool was_open_at(Time time) const { return overlaps(time, time, 0); }

  /// When the window first closed after `time`. Empty if it has been open ever since.
  [[nodiscard]] std::optional<Time> closing_after(Time time) const;

 private:
  friend class Controller;

  /// How long after a stop the launches before it are assumed to be still running.
  static constexpr Time kTailNs = 1'000'000'000;

  struct Span {
    Time start = 0;
    std::optional<Time> end;
  };

  /// Opens or closes a span. If that ends a pause, it gives the time at which the pause began.
  std::optional<Time> note_switch(bool opens, Time now);
  [[nodiscard]] bool overlaps(Time start, Time end, Time tail) const;

  std::atomic<RecordingState> state_ = RecordingState::kStarting;
  mutable std::mutex mutex_;  // Innermost.
  std::deque<Span> spans_;    // The most recent times when it was open.
};

}  // namespace utilyze::capture
