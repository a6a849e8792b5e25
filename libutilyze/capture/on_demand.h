// Attaches CUPTI for one burst at a time, and afterwards takes it as far out of the way as is safe.
#pragma once

#include <optional>

#include "capture/tracer.h"
#include "settings/process_info.h"

namespace utilyze::capture {

/// For the controller, under its turn. Calls must come from threads of ours.
class OnDemand {
 public:
  OnDemand(const Settings& settings, const ProcessInfo& process, Recorder& recorder, Tracer& tracer)
      : settings_(settings), process_(process), recorder_(recorder), tracer_(tracer) {}

  /// Does all that takes time: attaches, and starts the samplers. If it fails, a notice says why.
  bool prepare();

  /// Call it before the window opens, and end() after it has closed.
  void begin(BurstCause cause);

  /// Waits for the burst's work and writes it. At exit it waits only briefly, and leaves CUPTI be.
  BurstWork::Outcome end(bool is_exiting);

  /// Writes the last pause.
  void finish();

  /// How many more times CUPTI may be detached. Empty once it stays attached for good.
  [[nodiscard]] std::optional<double> detachments_left(bool by_now) const;

 private:
  [[nodiscard]] std::uint64_t attached_cost_until(Time time) const;
  [[nodiscard]] const char* why_never_detach() const;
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
  Time rested_at_ = 0;
  std::uint64_t attached_cost_ns_ = 0;  // Of the rest before this burst.
  double attached_share_ = 0;
  bool has_said_why_ = false;
};

}  // namespace utilyze::capture
