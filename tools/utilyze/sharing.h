// Whose a GPU's figures are. They are the whole device's, and so one process's only if it is alone.
#pragma once

#include <vector>

#include "nvidia/nvml_gpu.h"
#include "utilyze/snapshot.h"

namespace utilyze::live {

/// Sets the row's `shared` and `owner`, with a note where there is more to say. It takes all the
/// GPU's processes, selected or not, and a row that has its memory.
void judge_sharing(const Result<nvml::Processes>& listed, const std::vector<Owner>& owners,
                   bool split_by_mig, GpuRow& row);

}  // namespace utilyze::live
