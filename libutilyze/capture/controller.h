// The one owner of whether and why the library records. The delay and the duration, the
// application's start and stop calls, blocks, requests and scheduled bursts all go through it.
#pragma once

#include <functional>
#include <mutex>

#include "capture/on_demand.h"

namespace utilyze::capture {

/// Thread-safe. The library's locks are taken in this order:
///   1. the turn, which on demand is held for attaching, for resting and for a whole burst;
///   2. the state's lock, which is held while the collectors are switched on or off;
///   3. a collector's own, then the recorder's, then the disk writer's;
///   4. one of those that are called innermost, such as the window's.
/// Application threads take the state's lock inside CUPTI's callbacks, but never the turn.
class Controller {
 public:
  using Turn = std::unique_lock<std::timed_mutex>;

  Controller(const Settings& settings, const ProcessInfo& process, Recorder& recorder,
             Tracer& tracer);

  /// Leaves kStarting, and starts the timer for a delay or a duration.
  Status start();

  /// Follows the application's own start and stop calls.
  void set_stopped(bool stopped);

  /// Enters kEnded.
  void end();

  /// For a block or a request: records everything between these two calls. They take up to seconds,
  /// and must come from threads of ours. release() does nothing for a holder that has no hold.
  /// `accepts` is asked first, with the reason, if the recording will leave a lasting cost.
  Status hold(Holder holder, const std::function<bool(const char* reason)>& accepts = {});
  void release(Holder holder);

  /// On demand: ends the recording that is under way, and lets no other begin.
  void finish();

  [[nodiscard]] bool is_held_by(Holder holder) const { return demands_.holds_of(holder) > 0; }
  [[nodiscard]] bool has_recorded() const { return opened_.raised(); }

  /// For a scheduled burst. Empty if another thread has the turn, or after finish().
  Turn try_turn();
  /// Whether a thread waits for the turn. A scheduled burst then ends early.
  [[nodiscard]] bool is_turn_wanted() const { return waiting_ > 0; }

  // These need the turn. Attaching takes time, so that a burst can then begin on the instant.
  bool attach() { return !tracer_.window.has_ended() && on_demand_.prepare(); }
  void begin_burst(BurstCause cause);
  BurstWork::Outcome end_burst(bool is_exiting);
  OnDemand& on_demand() { return on_demand_; }

 private:
  void run_timer(const Signal& stop);
  /// Every change of the state is made here.
  void update(const std::function<void()>& change);
  void add_holds(Holder holder, int count);
  [[nodiscard]] int holds() const;
  Turn take_turn();

  const Settings& settings_;
  Recorder& recorder_;
  Tracer& tracer_;
  Worker timer_;
  Signal opened_;
  std::atomic<int> waiting_ = 0;

  std::timed_mutex turn_;
  OnDemand on_demand_;
  bool is_finished_ = false;

  std::recursive_mutex state_mutex_;
  Demands demands_;  // The holds can be read without the lock, which a call to CUPTI may keep.
};

}  // namespace utilyze::capture
