// CUDA and CUPTI in a process that is not the application. It creates no context, so it holds no
// GPU memory and is in no GPU's list of processes.
#pragma once

#include <map>
#include <string>

#include "nvidia/api.h"
#include "nvidia/counters/metric_set.h"

namespace utilyze::nvidia {

struct OwnCuda {
  int version = 0;  ///< The newest CUDA that the driver supports: 13000 for 13.0.
  std::map<std::string, DeviceId> ordinals;  ///< By UUID.

  /// Fails for a GPU that CUDA_VISIBLE_DEVICES hides.
  [[nodiscard]] Result<DeviceId> ordinal_of(const std::string& uuid) const;
};

Result<OwnCuda> start_own_cuda();

/// The metrics that a PmSampler of this device is to read. It does not yet take the counters.
Result<MetricSet> prepare_sampling(const Api& api, DeviceId device);

/// Whether CUPTI would record unified-memory events here. It allocates no managed memory.
Status try_unified_memory(const Api& api, const OwnCuda& cuda);

}  // namespace utilyze::nvidia
