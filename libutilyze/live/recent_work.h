// Keeps one process's kernels and steps on one GPU up to date: decides which windows of its trace
// are analysed, and how often.
#pragma once

#include <optional>
#include <vector>

#include "live/snapshot.h"
#include "live/trace_source.h"

namespace utilyze::live {

// The samples need many launches to tell kernels apart, and analysing them costs CPU time.
inline constexpr Time kMinWindow = 2 * kSecond;
inline constexpr Time kMaxWindow = 10 * kSecond;

class RecentWork {
 public:
  /// What a reading knows and wants.
  struct Request {
    Time now = 0;
    Time interval = 0;
    Time shared_until = 0;  ///< Samples are used only after it.
    bool wants_kernels = true;

    /// Readings come a little early or late, which must not cost a whole interval.
    [[nodiscard]] bool has_reached(Time time) const { return now + interval / 2 >= time; }
  };

  void update(TraceTail& trace, const Device& device, const Request& request);

  /// The burst that the rows are of, or else all that the trace has at hand. Empty without rows.
  [[nodiscard]] const std::optional<Window>& window() const { return window_; }
  [[nodiscard]] const std::vector<RecentKernel>& kernels() const { return kernels_.kernels; }
  [[nodiscard]] const std::vector<RecentLoop>& loops() const { return steps_.loops; }
  [[nodiscard]] bool lacks_names() const { return kernels_.lacks_names || steps_.lacks_names; }

 private:
  bool awaits_burst_record(const Window& newest, Time now);
  void update_burst(TraceTail& trace, const Device& device, const Request& request);
  void update_kernels(TraceTail& trace, const Device& device, const Request& request);
  void update_steps(TraceTail& trace, const Device& device, const Request& request);
  [[nodiscard]] bool is_main_loop_certain(Time now) const;

  std::optional<Window> window_;
  std::optional<Time> kernels_came_at_;  // Those after the last burst.

  WindowAnalysis kernels_;
  Time kernels_due_ = 0;
  Time kernels_end_ = 0;

  WindowAnalysis steps_;
  Time steps_due_ = 0;
  Time steps_end_ = 0;
  Time step_window_ = kMinWindow;
  Time paid_until_ = 0;                 // The analyses so far fit their CPU share by then.
  std::optional<RecentLoop> surveyed_;  // The main loop when the whole tail was last analysed.
  Time survey_due_ = 0;
};

}  // namespace utilyze::live
