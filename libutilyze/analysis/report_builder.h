// Merges the results of all traces and devices into one report.
#pragma once

#include <vector>

#include "analysis/analyzer.h"
#include "analysis/stacks/line_table.h"
#include "analysis/stream/device_result.h"
#include "analysis/stream/trace_result.h"
#include "analysis/tables/kernel_table.h"

namespace utilyze::analysis {

/// Without a world size, only gaps between the ranks that are there can be told.
std::vector<std::uint32_t> missing_ranks(const std::vector<ProcessRow>& processes,
                                         std::uint32_t world_size);

/// Gives the report's kernels their stalls, and lists the rest as device functions.
void rank_stalls(StallsByName stalls, Report& report);

class ReportBuilder {
 public:
  ReportBuilder(const Options& options, const MetricTable& metrics, RangeTable& ranges,
                const StackTable& stacks)
      : selection_(options.selection),
        keep_all_steps_(options.keep_all_steps),
        metrics_(metrics),
        ranges_(ranges),
        stacks_(stacks) {}

  /// A device is merged at once, so that a job's memory does not grow with its number of GPUs.
  void add(DeviceResult device);

  /// The report, without its findings. `traces` are in the order of their positions.
  [[nodiscard]] Report build(const std::vector<TraceResult>& traces) const;

 private:
  [[nodiscard]] bool amd_only() const { return any_amd_ && !any_nvidia_; }
  [[nodiscard]] std::vector<ProcessRow> processes_of(const std::vector<TraceResult>& traces) const;
  [[nodiscard]] std::vector<NoticeRow> notices_of(const std::vector<TraceResult>& traces) const;

  const Selection& selection_;
  bool keep_all_steps_;
  const MetricTable& metrics_;
  RangeTable& ranges_;
  const StackTable& stacks_;
  KernelTable kernels_;
  LineTable lines_{stacks_};
  std::vector<DeviceRow> devices_;
  std::vector<LoopRow> loops_;
  StallsByName stalls_;
  Course course_;
  bool has_stalls_ = false;
  Time first_work_ = 0;
  bool any_amd_ = false;
  bool any_nvidia_ = false;
  std::vector<std::pair<ProcessRef, ProcessTime>> process_times_;
  std::vector<NoticeRow> device_notices_;
};

}  // namespace utilyze::analysis
