// Decides when a process that records on demand does: by its budget, when its GPUs' use changes,
// and while a request or a block asks for it.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "capture/bursts/burst_plan.h"
#include "capture/on_demand.h"

namespace utilyze::capture {

/// Thread-safe.
class BurstScheduler {
 public:
  /// `tick` is called now and then between bursts, and gives the bytes written so far.
  BurstScheduler(const Settings& settings, const ProcessInfo& process, Recorder& recorder,
                 Tracer& tracer, std::function<std::uint64_t()> tick);

  /// Starts the bursts, if the settings ask for any.
  Status start();

  /// Records everything between these two calls, which take up to seconds. Do not call release()
  /// if hold() fails.
  bool hold();
  void release();

  /// Ends the burst that is under way, and begins no other.
  void finish();

 private:
  void run(const Signal& stop);
  [[nodiscard]] std::optional<BurstCause> cause_now(Time now, Time due);
  [[nodiscard]] bool is_worth_a_burst(Time now);
  void burst(BurstCause cause, Time start, const Signal& stop);
  /// Returns whether it ended only because the burst may last no longer.
  bool await_whole_steps(const Signal& stop);
  std::unique_lock<std::timed_mutex> take_turn();

  const Settings& settings_;
  Recorder& recorder_;
  Tracer& tracer_;
  std::function<std::uint64_t()> tick_;
  BurstPlan plan_;
  const Time created_at_ = wall_ns();
  Time next_blind_burst_;
  Worker worker_;
  std::atomic<int> waiting_ = 0;  // For the turn. A scheduled burst then ends early.

  std::timed_mutex turn_;  // Taken before all other locks.
  OnDemand on_demand_;
  int holds_ = 0;
  bool is_finished_ = false;
};

}  // namespace utilyze::capture
