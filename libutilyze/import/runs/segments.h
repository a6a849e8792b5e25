// Puts the segments and the summaries of a run together, so that each segment counts once.
#pragma once

#include <string>
#include <vector>

#include "import/runs/directory.h"

namespace utilyze::import {

/// Leaves out what another file holds too, and replaces the segments of each run with one trace.
/// The time of a segment that is missing between two others becomes a pause.
Status join_segments(Contents& contents, std::vector<std::string>& warnings);

/// `runs` hold only traces, and the oldest comes first. Each summary joins the run of its segments,
/// or one of its job that ran at the same time, or else is a run of its own.
void add_summaries(std::vector<Contents>& runs, std::vector<SummaryFile> summaries);

}  // namespace utilyze::import
