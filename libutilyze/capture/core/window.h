// Whether recording is on: the one place where the delay, the duration, the application's own start
// and stop calls, and the end of the file meet.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "capture/core/recorder.h"
#include "settings/settings.h"

namespace utilyze::capture {

/// Thread-safe. The window is open while the delay is over and the application wants recording, or
/// while a block or a burst holds it open; but never after end(). On demand, only holds open it,
/// and the bursts write the pauses.
class Window {
 public:
  struct Hooks {
    std::function<Time()> now;
    std::function<void(bool open)> apply;  ///< Calls never overlap.
  };

  Window(const Settings& settings, Recorder& recorder, Hooks hooks);

  /// Opens the window unless the settings say to wait, and starts the timer for a delay or
  /// duration.
  Status start();

  /// Follows the application's own start and stop calls.
  void set_wanted(bool wanted);

  /// A block or a burst begins or ends.
  void hold(bool held);

  /// Closes the window for good.
  void end();

  [[nodiscard]] bool is_open() const { return open_; }
  /// Whether the settings and the application ask for recording now.
  [[nodiscard]] bool is_wanted() const { return is_wanted_; }
  [[nodiscard]] bool has_ended() const { return ended_; }
  [[nodiscard]] bool has_opened() const { return opened_.raised(); }

  /// Whether the window has ended, and the work launched before its end has had time to run.
  [[nodiscard]] bool is_over(Time now) const;

  /// Whether work that was launched while the window was open may have run in this interval.
  [[nodiscard]] bool covers(Time start, Time end) const;

  [[nodiscard]] bool was_open_at(Time time) const;

  /// When the window first closed after `time`. Empty if it has been open ever since.
  [[nodiscard]] std::optional<Time> closing_after(Time time) const;

 private:
  [[nodiscard]] bool overlaps(Time start, Time end, Time tail) const;
  void run_timer(const Signal& stop);
  void update(const std::function<void()>& change);

  const Settings& settings_;
  Recorder& recorder_;
  Hooks hooks_;
  Worker timer_;
  Signal opened_;
  std::atomic<bool> open_ = false;
  std::atomic<bool> is_wanted_ = false;

  std::recursive_mutex change_mutex_;  // Held across Hooks::apply; taken before all other locks.
  bool delay_over_;
  bool wanted_;
  int holds_ = 0;
  std::atomic<bool> ended_ = false;

  struct Span {
    Time start = 0;
    std::optional<Time> end;
  };
  mutable std::mutex spans_mutex_;  // Innermost.
  std::deque<Span> spans_;          // The most recent times when it was open.
};

}  // namespace utilyze::capture
