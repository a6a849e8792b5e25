// Decides when a process that records in bursts does: by its budget, and when its GPUs' use
// changes.
#pragma once

#include <functional>
#include <optional>

#include "capture/bursts/burst_plan.h"
#include "capture/controller.h"

namespace utilyze::capture {

class BurstScheduler {
 public:
  /// `tick` is called now and then between bursts, and gives the bytes written so far.
  BurstScheduler(const Settings& settings, const ProcessInfo& process, Recorder& recorder,
                 const Tracer& tracer, Controller& controller, std::function<std::uint64_t()> tick);

  Status start();

  /// The burst that is under way ends as at exit, and no other begins.
  void stop() { worker_.request_stop(); }

 private:
  void run(const Signal& stop);
  [[nodiscard]] std::optional<BurstCause> cause_now(Time now, Time due);
  [[nodiscard]] bool is_worth_a_burst(Time now);
  /// Null if the burst may trace kernels.
  const char* why_from_outside(const Signal& stop);
  void burst(BurstCause cause, Time start, const Signal& stop);
  /// Returns whether it ended only because the burst may last no longer.
  bool await_whole_steps(const Signal& stop);

  const bool has_tight_budget_;
  Recorder& recorder_;
  const Tracer& tracer_;
  Controller& controller_;
  std::function<std::uint64_t()> tick_;
  BurstPlan plan_;
  const Time created_at_ = wall_ns();
  Time next_blind_burst_;
  Time next_look_ = 0;  // After one that saw no launch.
  Worker worker_;
};

}  // namespace utilyze::capture
