// The launch geometry's bounds, the kernels' limits, the ceiling and the cost of tracing are
// modelled on NVIDIA's GPUs.
#pragma once

#include <span>

#include "analysis/stream/subject_result.h"

namespace utilyze::analysis {

/// For another maker's GPU: leaves only what follows from the times of its work.
void keep_times_only(std::span<SubjectResult> subjects, DeviceRow& row);

}  // namespace utilyze::analysis
