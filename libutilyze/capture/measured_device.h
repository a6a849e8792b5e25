// One device's Range Profiler: which context has it, and which launches await their values.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <vector>

#include "capture/measurement_join.h"
#include "capture/recorder.h"
#include "nvidia/range_profiler.h"

namespace utilyze::capture {

/// Hold `gate` exclusively for every call but failed() and disturb().
class MeasuredDevice {
 public:
  MeasuredDevice(const nvidia::Api& api, DeviceId id, std::vector<std::string> extra_metrics,
                 Recorder& recorder, MeasurementJoin& join);

  /// False if the counters are, or have just turned out to be, unavailable.
  bool begin(CUcontext context, std::uint32_t correlation);
  void end(bool launched);

  /// Collects the open ranges and gives the counters back, if `context` has them or is null.
  void release(CUcontext context);

  /// Says that another launch may have run inside the open range, whose values are then dropped.
  void disturb() { disturbed_ = true; }
  [[nodiscard]] bool failed() const { return failed_; }

  /// A measured launch holds it exclusively and any other launch shares it, which keeps other
  /// threads' kernels out of a range.
  std::shared_timed_mutex gate;

 private:
  Status open_range(CUcontext context);
  Status collect();
  bool succeeded(const Status& status);

  const nvidia::Api& api_;
  DeviceId id_;
  std::vector<std::string> extra_metrics_;
  Recorder& recorder_;
  MeasurementJoin& join_;

  std::optional<nvidia::MetricSet> metrics_;
  std::unique_ptr<nvidia::RangeProfiler> profiler_;
  std::vector<std::optional<std::uint32_t>> pending_;  // Correlation ids; empty if spoiled.
  Clock::time_point pending_since_;
  bool has_measured_ = false;
  std::atomic<bool> disturbed_ = false;
  std::atomic<bool> failed_ = false;
};

}  // namespace utilyze::capture
