// Opens and analyses traces for a command, with warnings and progress on standard error.
#pragma once

#include <string>
#include <vector>

#include "analysis/analyzer.h"
#include "import/runs/runs.h"
#include "report/report.h"

namespace utilyze {

/// Prints the warnings that the log holds, and takes them out of it.
void print_warnings(import::OpenLog& log);

void warn_incomplete(const std::vector<std::string>& paths);

/// As import::open_run(). Adds the paths of the files to `opened`.
Result<import::Run> open_traces(const std::vector<std::string>& paths,
                                std::vector<std::string>& opened);

/// The same for the traces that this command has just had recorded.
import::Run open_recorded(const std::vector<std::string>& traces);

/// Of its traces and its summaries, with its notices.
Result<Profile> profile_of(import::Run& run, analysis::Options options);

/// The same, with its tables and findings.
Result<Report> report_on(import::Run& run, const analysis::Options& options);

/// As report_on(), but a summary that cannot be read only makes the report incomplete.
Report analyze_run(import::Run& run, const analysis::Options& options);

}  // namespace utilyze
