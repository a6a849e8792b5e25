// Opens and analyses traces for a command, with warnings and progress on standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/analyzer.h"
#include "import/runs/runs.h"
#include "report/report.h"

namespace utilyze {

/// Prints one line on standard error, after the name of the tool.
using Complain = void (*)(std::string_view message);

/// Prints the warnings that the log holds, and takes them out of it.
void print_warnings(import::OpenLog& log, Complain complain);

void warn_incomplete(const std::string& path, Complain complain);

/// As import::open_run(). Adds the paths of the files to `opened`.
Result<import::Run> open_traces(const std::vector<std::string>& paths,
                                std::vector<std::string>& opened, Complain complain);

/// Of its traces and its summaries, with its notices. Without `complain`, incomplete traces get no
/// warning beyond the report's own.
Result<Profile> profile_of(import::Run& run, analysis::Options options,
                           Complain complain = nullptr);

/// The same, with its tables and findings.
Result<Report> report_on(import::Run& run, const analysis::Options& options,
                         Complain complain = nullptr);

/// As report_on(), but a summary that cannot be read only makes the report incomplete.
Report analyze_run(import::Run& run, const analysis::Options& options, Complain complain = nullptr);

}  // namespace utilyze
