// Joins the files that one process wrote one after another, as a profiler's schedule does.
#pragma once

#include <utilyze/status.h>

#include <vector>

#include "import/runs/grouping.h"
#include "import/runs/trace_file.h"

namespace utilyze::import {

/// Replaces such files with one trace, under the first one's path. The time between two
/// files becomes a pause, as it is unknown what the GPU did then.
Status join_continuations(std::vector<TraceFile>& files, Unranked unranked);

}  // namespace utilyze::import
