// Finds the processes that are to be recorded from outside, and their GPUs.
#pragma once

#include <string>
#include <vector>

#include "nvidia/nvml/gpu.h"
#include "settings/process_info.h"

namespace utilyze::outside {

struct Target {
  ProcessInfo info;
  std::vector<nvml::Gpu> gpus{};
  bool gpus_are_certain = true;  ///< If not, the driver lists its processes by other pids.
};

struct Wanted {
  std::vector<std::uint32_t> pids;
  std::string job;
  bool is_current_job = false;  ///< `job` is then an id, and never stands for an array.
};

/// What /proc tells of it.
ProcessInfo describe(std::uint32_t pid);

/// The processes on a GPU that have one of the pids or descend from one, with the other ranks of
/// their launches, or that are in the job. With neither, all of this user's. A pid that has no such
/// process stands for itself. Only root gets other users' processes. Ranks come in order.
std::vector<Target> find_targets(const Wanted& wanted, const std::vector<nvml::Gpu>& gpus);

}  // namespace utilyze::outside
