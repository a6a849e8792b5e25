#include "common/reading.h"

#include <utility>

#include "common/messages.h"
#include "common/progress.h"
#include "findings/findings.h"
#include "report/source_text.h"
#include "summary/run_profile.h"

namespace utilyze {

void print_warnings(import::OpenLog& log) {
  for (const std::string& warning : std::exchange(log.warnings, {})) {
    complain("warning: " + warning);
  }
}

void warn_incomplete(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    complain("warning: " + path +
             " is incomplete (cut off, damaged or stopped early); using what is intact");
  }
}

Result<import::Run> open_traces(const std::vector<std::string>& paths,
                                std::vector<std::string>& opened) {
  import::OpenLog log;
  Result<import::Run> run = import::open_run(paths, log);
  print_warnings(log);
  opened.insert(opened.end(), log.files.begin(), log.files.end());
  return run;
}

import::Run open_recorded(const std::vector<std::string>& traces) {
  import::OpenLog log;
  import::Run run = import::open_recorded_run(traces, log);
  print_warnings(log);
  return run;
}

Result<Profile> profile_of(import::Run& run, analysis::Options options) {
  render::Progress progress;
  options.progress = [&](double share) { progress.update(share); };
  return summary::profile_of(run, std::move(options));
}

Result<Report> report_on(import::Run& run, const analysis::Options& options) {
  Result<Profile> profile = profile_of(run, options);
  UTILYZE_TRY(profile.status());
  Report report = with_findings(std::move(*profile));
  add_source_text(report);
  return report;
}

Report analyze_run(import::Run& run, const analysis::Options& options) {
  Result<Report> report = report_on(run, options);
  if (!report.ok()) {
    run.notices.push_back({"unreadable_summary", report.status().message() + ".", ""});
    run.summaries.clear();
    for (import::Input& input : run.inputs) {
      input.reader.rewind();
    }
    report = report_on(run, options);
    report->complete = false;
  }
  return std::move(*report);
}

}  // namespace utilyze
