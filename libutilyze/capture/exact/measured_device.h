// One device's Range Profiler: which context has it, and which launches await their values.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "capture/core/recorder.h"
#include "capture/exact/launch_lock.h"
#include "capture/exact/measurement_join.h"
#include "nvidia/counters/range_profiler.h"

namespace utilyze::capture {

/// Hold `launch_lock` exclusively for begin, end, collect and release.
class MeasuredDevice {
 public:
  MeasuredDevice(const nvidia::Api& api, DeviceId id, std::vector<std::string> extra_metrics,
                 Recorder& recorder, MeasurementJoin& join);

  /// False if the counters are unavailable, or the context's earlier work does not end.
  /// `shape` is a number for the launch's shape, whose launches take turns at the sets of metrics.
  bool begin(CUcontext context, std::uint32_t correlation, std::uint32_t shape);
  void end(bool launched);

  /// Reads the values of the ranges so far, unless the context's work does not end.
  void collect();

  /// Every shape is to have each set of metrics again.
  void renew_turns() { renews_turns_ = true; }

  /// Collects, and gives the counters back, if `context` has them. Waits for the context's work
  /// without limit, as destroying the context would anyway.
  void release(CUcontext context);

  /// Says that another launch may have run inside the open range, whose values are then dropped.
  void disturb() { disturbed_ = true; }
  /// After this the profiler is never touched again.
  void give_up() { failed_ = true; }
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool has_pending() const { return has_pending_; }

  /// A measured launch holds it exclusively and any other launch shares it, which keeps other
  /// threads' kernels out of a range.
  LaunchLock launch_lock;

 private:
  bool becomes_idle(CUcontext context);
  Status choose_sets();
  Status take_turn();
  Status open_range(CUcontext context);
  Status read_ranges();
  bool succeeded(const Status& status);
  bool open_range_with_fallback(CUcontext context);
  void drop_ranges();
  [[nodiscard]] bool has_more_metrics() const;
  std::vector<nvidia::LeftOutMetric> drop_more_metrics(const Status& cause);

  const nvidia::Api& api_;
  DeviceId id_;
  std::vector<std::string> extra_metrics_;
  Recorder& recorder_;
  MeasurementJoin& join_;

  std::vector<nvidia::MetricSet> sets_;
  std::size_t turn_ = 0;
  std::uint32_t shape_ = 0;  // Of the launch that is being measured.
  std::map<std::uint32_t, std::set<std::size_t>> turns_had_;  // By shape.
  std::atomic<bool> renews_turns_ = false;
  bool wants_units_ = extra_metrics_.empty();
  std::unique_ptr<nvidia::RangeProfiler> profiler_;
  std::vector<std::optional<std::uint32_t>> pending_;  // Correlation ids; empty if spoiled.
  Worker waiter_;
  bool has_measured_ = false;
  bool has_opened_ = false;
  std::atomic<bool> has_pending_ = false;
  std::atomic<bool> disturbed_ = false;
  std::atomic<bool> failed_ = false;
};

}  // namespace utilyze::capture
