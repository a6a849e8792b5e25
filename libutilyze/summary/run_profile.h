// The profile of a run, from its traces and its summaries; and a summary of it.
#pragma once

#include <optional>
#include <string>

#include "analysis/analyzer.h"
#include "import/runs/runs.h"

namespace utilyze::summary {

/// The job's first work, if the run has a summary that knows it.
std::optional<Time> origin_in_summaries(const import::Run& run);

/// With the run's notices. Summaries that a selection would have to cut are left out, with a notice
/// too.
Result<Profile> profile_of(import::Run& run, analysis::Options options);

/// The bytes of a summary of the whole run. In a fold, files of several runs are those of a program
/// that was restarted.
Result<std::string> summarise(import::Run& run, const analysis::Options& options, bool is_fold);

}  // namespace utilyze::summary
