// The tables of `top`, for the screen and for CSV.
#pragma once

#include <string>

#include "live/snapshot.h"
#include "render/format/table.h"
#include "utilyze/commands.h"

namespace utilyze::live {

render::Table table_of(const Snapshot& snapshot, TopTable table, render::Output output);

// The two halves of the table of GPUs, for a screen that is too narrow for all of it.
render::Table gpu_counters_table(const Snapshot& snapshot);
render::Table gpu_resources_table(const Snapshot& snapshot);

render::Table steps_table(const Snapshot& snapshot);

std::string as_csv(const Snapshot& snapshot, TopTable table, bool with_heading);

}  // namespace utilyze::live
