// One device's samples and measurements in; its own counters and each subject's out.
#pragma once

#include <future>
#include <optional>
#include <span>
#include <vector>

#include "analysis/counters/shape_counters.h"
#include "profile/metric_table.h"
#include "profile/profile.h"
#include "report/selection.h"

namespace utilyze::analysis {

/// What the device's counters need to know of one subject's selected work.
struct SubjectWork {
  const ShapeCounters* counters = nullptr;
  bool is_kernel = true;
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
};

struct SolvedSamples {
  std::optional<double> sampled_pct;       ///< The share of the busy time that samples cover.
  std::vector<SubjectEstimate> estimates;  ///< By subject; empty if nothing could be solved.
  SampleDoubts doubts;
  bool overflowed = false;  ///< There were too many shapes to use every sample.
};

class DeviceCounters {
 public:
  /// `mixer` is read only from start_solving() on, when it must be finished.
  DeviceCounters(MetricTable& metrics, const SampleMixer& mixer, const Selection& selection)
      : metrics_(metrics), mixer_(mixer), selection_(selection) {}

  /// Returns the sample's percentages of time, for the mixer, or nothing if it has none.
  std::optional<SampleValues> add_sample(const Sample& sample);
  void add_measurement(const Measurement& measurement, ShapeCounters& shape);

  /// Solves on another thread, until solve() asks for the result. `throttling` is for estimate().
  void start_solving(std::uint64_t busy_ns, double throttling);
  SolvedSamples solve(std::uint64_t busy_ns);

  /// Whether the samples hold much that the recorded work cannot have caused.
  [[nodiscard]] bool has_foreign_activity() const;

  /// Over the span of `device`, which needs only its times.
  [[nodiscard]] Counters of_device(std::span<const SubjectWork> subjects,
                                   const DeviceRow& device) const;

  /// Of the user's metrics that are no percentage of time. A selection cuts through their samples.
  [[nodiscard]] MeansByKey means() const {
    return selection_.is_partial() ? MeansByKey() : sample_means_;
  }
  [[nodiscard]] const MetricTable& metrics() const { return metrics_; }

 private:
  [[nodiscard]] double coverage(std::uint64_t busy_ns) const;
  [[nodiscard]] double share_without_units(const std::vector<SubjectEstimate>& estimates) const;
  [[nodiscard]] std::optional<Value> sampled_value(std::size_t metric,
                                                   const DeviceRow& device) const;

  MetricTable& metrics_;
  const SampleMixer& mixer_;
  const Selection& selection_;
  MeansByKey sample_means_;
  bool has_samples_ = false;
  std::future<std::vector<SubjectEstimate>> estimates_;  // Last, as its destructor waits for it.
};

}  // namespace utilyze::analysis
