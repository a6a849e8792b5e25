// The launch geometry's bounds, the kernels' limits, the ceiling and the cost of tracing are
// modelled on NVIDIA's GPUs.
#pragma once

#include "analysis/stream/device_result.h"

namespace utilyze::analysis {

/// For another maker's GPU: leaves only what follows from the times of its work.
void keep_times_only(DeviceResult& device);

}  // namespace utilyze::analysis
