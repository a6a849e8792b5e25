// One device's samples and measurements in; its own counters and each subject's out.
#pragma once

#include <future>
#include <optional>
#include <vector>

#include "analysis/counters/shape_counters.h"
#include "profile/metric_table.h"
#include "profile/profile.h"
#include "report/selection.h"

namespace utilyze::analysis {

class DeviceCounters {
 public:
  /// `mixer` is read only from start_solving() on, when it must be finished.
  DeviceCounters(MetricTable& metrics, const SampleMixer& mixer, const Selection& selection)
      : metrics_(metrics), mixer_(mixer), selection_(selection) {}

  /// Returns the sample's percentages of time, for the mixer, or nothing if it has none.
  std::optional<SampleValues> add_sample(const Sample& sample);
  void add_measurement(const Measurement& measurement, ShapeCounters& shape);

  /// Solves on another thread, until solve() asks for the result.
  void start_solving(std::uint64_t busy_ns, Clocking clocking);
  /// By subject; empty if nothing could be solved. `device` needs its times, and is told how far
  /// the samples can be trusted.
  std::vector<SubjectEstimate> solve(DeviceRow& device);

  /// Whether the samples hold much that the recorded work cannot have caused.
  [[nodiscard]] bool has_foreign_activity() const;

  /// Each subject that has selected work, with its estimate.
  void add_work(const ShapeCounters& shape, bool is_kernel, double total_ns);
  /// Then gives the device its own counters.
  void finish(DeviceRow& device) const;

 private:
  [[nodiscard]] double coverage(std::uint64_t busy_ns) const;
  [[nodiscard]] double share_without_units(const std::vector<SubjectEstimate>& estimates) const;
  [[nodiscard]] std::optional<Value> sampled_value(std::size_t metric,
                                                   const DeviceRow& device) const;

  MetricTable& metrics_;
  const SampleMixer& mixer_;
  const Selection& selection_;
  MeansByKey sample_means_;
  CounterSums of_kernels_;
  CounterSums of_all_work_;
  bool has_samples_ = false;
  std::future<std::vector<SubjectEstimate>> estimates_;  // Last, as its destructor waits for it.
};

}  // namespace utilyze::analysis
