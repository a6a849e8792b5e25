#include "common/reading.h"

#include <unistd.h>

#include <iostream>
#include <utility>

#include "common/progress.h"
#include "findings/findings.h"
#include "summary/run_profile.h"
#include "trace/vocabulary.h"

namespace utilyze {

void print_warnings(import::OpenLog& log, Complain complain) {
  for (const std::string& warning : std::exchange(log.warnings, {})) {
    complain("warning: " + warning);
  }
}

void warn_incomplete(const std::string& path, Complain complain) {
  complain("warning: " + path +
           " is incomplete (cut off, damaged or stopped early); using what is intact");
}

Result<import::Run> open_traces(const std::vector<std::string>& paths,
                                std::vector<std::string>& opened, Complain complain) {
  import::OpenLog log;
  Result<import::Run> run = import::open_run(paths, log);
  print_warnings(log, complain);
  opened.insert(opened.end(), log.files.begin(), log.files.end());
  return run;
}

Result<Profile> profile_of(import::Run& run, analysis::Options options, Complain complain) {
  render::Progress progress(isatty(STDERR_FILENO) != 0 ? &std::cerr : nullptr);
  options.progress = [&](double share) { progress.update(share); };
  Result<Profile> profile = summary::profile_of(run, std::move(options));
  if (profile.ok() && complain != nullptr) {
    for (const std::string& path : profile->incomplete_paths) {
      warn_incomplete(path, complain);
    }
  }
  return profile;
}

Result<Report> report_on(import::Run& run, const analysis::Options& options, Complain complain) {
  Result<Profile> profile = profile_of(run, options, complain);
  UTILYZE_TRY(profile.status());
  return with_findings(std::move(*profile));
}

Report analyze_run(import::Run& run, const analysis::Options& options, Complain complain) {
  Result<Report> report = report_on(run, options, complain);
  if (!report.ok()) {
    run.notices.push_back({"unreadable_summary", report.status().message() + ".", ""});
    run.summaries.clear();
    for (import::Input& input : run.inputs) {
      input.reader.rewind();
    }
    report = report_on(run, options, complain);
    report->complete = false;
  }
  return std::move(*report);
}

}  // namespace utilyze
