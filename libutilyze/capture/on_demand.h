// Attaches CUPTI for one burst at a time, and afterwards takes it as far out of the way as is safe.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "capture/tracer.h"
#include "settings/process_info.h"

namespace utilyze::capture {

/// For the controller, under its turn. Calls must come from threads of ours.
class OnDemand {
 public:
  OnDemand(const Settings& settings, const ProcessInfo& process, Recorder& recorder, Tracer& tracer)
      : settings_(settings), process_(process), recorder_(recorder), tracer_(tracer) {}

  /// Why CUPTI would have to stay if kernels were traced now; null if it could leave. Where that
  /// takes it, this watches for graphs until `is_over(length)`. Follow it with prepare() or
  /// undo_look().
  const char* look(const std::function<bool(Clock::duration)>& is_over);
  /// For how long the look under way has been seeing launches. Without any, it tells nothing.
  [[nodiscard]] std::optional<Clock::duration> time_since_first_launch() const {
    return first_launch_at_ ? std::optional(Clock::now() - *first_launch_at_) : std::nullopt;
  }
  [[nodiscard]] bool has_looked_in_vain() const { return is_looking_ && !first_launch_at_; }
  void undo_look();
  /// Whether CUPTI is attached for good, so that more tracing leaves no further cost.
  [[nodiscard]] bool has_stayed() const;

  /// Does all that takes time: attaches, and starts the samplers. If it fails, a notice says why.
  bool prepare();
  /// The same for a burst that leaves CUPTI out, and so has no kernels.
  void prepare_outside(const char* reason);

  /// Call it before the window opens, and end() after it has closed.
  void begin(BurstCause cause);

  /// Waits for the burst's work and writes it. At exit it waits only briefly, and leaves CUPTI be.
  BurstWork::Outcome end(bool is_exiting);

  /// Writes the last pause.
  void finish();

  /// How many more times CUPTI may be detached. Empty once it stays attached for good, or bursts do
  /// without it.
  [[nodiscard]] std::optional<double> detachments_left(bool by_now) const;

 private:
  bool load();
  /// Since the last call.
  std::uint64_t take_attached_cost(Time until);
  [[nodiscard]] std::set<CUcontext> contexts() const;
  [[nodiscard]] const char* why_detaching_is_unsafe() const;
  [[nodiscard]] const char* why_never_detach() const;
  [[nodiscard]] const char* why_tracing_would_last() const;
  BurstWork::Outcome end_outside();
  void stay(const char* reason);
  [[nodiscard]] const char* why_not_detach_now(bool is_steady, bool is_drained) const;
  void let_go(bool is_steady, bool is_drained);

  const Settings& settings_;
  const ProcessInfo& process_;
  Recorder& recorder_;
  Tracer& tracer_;
  const Time created_at_ = wall_ns();
  BurstCause cause_ = BurstCause::kUnknown;
  Time prepared_at_ = 0;
  Time opened_at_ = 0;
  Time rested_at_ = 0;  // After the last burst that was traced.
  Time charged_until_ = 0;
  Time looked_ns_ = 0;  // Before this burst.
  std::optional<Clock::time_point> first_launch_at_;
  bool is_looking_ = false;
  bool is_outside_ = false;
  std::uint64_t attached_cost_ns_ = 0;  // Of the rest before this burst.
  double attached_share_ = 0;
  bool has_said_why_ = false;
};

}  // namespace utilyze::capture
