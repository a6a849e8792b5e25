// What all traces and devices of one analysis share.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/ranks/hangs.h"
#include "analysis/ranks/matching.h"
#include "analysis/selection/range_table.h"
#include "analysis/stacks/thread_sums.h"
#include "analysis/stream/options.h"
#include "analysis/stream/work_sums.h"

namespace utilyze::analysis {

class DeviceAnalysis;

struct Registry {
  explicit Registry(Options its_options) : options(std::move(its_options)) {}

  Options options;
  /// A device is added as soon as it is finished, so that a job's memory does not grow with its
  /// number of GPUs.
  Profile profile;
  std::uint64_t kernels_read = 0;

  // These give a metric, an NVTX range, a stack or a device the same number in all traces.
  MetricTable metrics;
  RangeTable ranges{profile.work.contexts.ranges, profile.work.contexts.operators};
  StackTable stacks{profile.work.contexts.stacks, options.selection.own};
  Matching ranks;
  HangFinder hangs;
  ThreadSums threads;
  std::map<std::string, std::weak_ptr<DeviceAnalysis>> devices;  ///< They live in their feeds.
  DeviceNumbers device_numbers;

  // The rest reaches the profile at the end.
  WorkSums work{profile, stacks};
  std::vector<TransferRow> transfers;
  std::map<std::string, std::optional<std::uint64_t>> losses;
  std::vector<NoticeRow> device_notices;
  std::uint32_t world_size = 0;
  bool any_nvidia = false;
  bool memory_recorded = false;  ///< Some trace could have held unified memory's events.
  bool warm_up_dropped_kernels = false;
};

}  // namespace utilyze::analysis
