// The tables of `top`, for the screen and for CSV.
#pragma once

#include <string>
#include <vector>

#include "live/snapshot.h"
#include "render/format/table.h"
#include "utilyze/commands.h"

namespace utilyze::live {

/// The table of GPUs, or its two halves for a screen that is too narrow for all of it.
std::vector<render::Table> gpu_tables(const Snapshot& snapshot, bool as_one);

/// Those of processes, steps and kernels.
std::vector<render::Table> detail_tables(const Snapshot& snapshot);

std::string as_csv(const Snapshot& snapshot, TopTable table, bool with_heading);

}  // namespace utilyze::live
