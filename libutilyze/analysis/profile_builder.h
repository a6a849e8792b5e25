// Merges the results of all traces and devices into one profile.
#pragma once

#include <optional>
#include <vector>

#include "analysis/stream/trace_feed.h"
#include "analysis/work_sums.h"
#include "profile/profile.h"

namespace utilyze::analysis {

class ProfileBuilder {
 public:
  ProfileBuilder(const Options& options, Registry& registry)
      : options_(options), registry_(registry), work_(registry.work, registry.stacks) {}

  /// A device is merged at once, so that a job's memory does not grow with its number of GPUs.
  void add(DeviceResult device);
  /// Call it once. `traces` are in the order of their positions.
  Profile build(const std::vector<TraceResult>& traces);

 private:
  [[nodiscard]] std::vector<ProcessRow> processes_of(const std::vector<TraceResult>& traces) const;
  [[nodiscard]] std::vector<NoticeRow> notices_of(const std::vector<TraceResult>& traces) const;

  const Options& options_;
  Registry& registry_;
  WorkSums work_;
  Profile profile_;
  bool any_nvidia_ = false;
  std::vector<std::pair<ProcessRef, ProcessTime>> process_times_;
  std::vector<NoticeRow> device_notices_;
};

}  // namespace utilyze::analysis
