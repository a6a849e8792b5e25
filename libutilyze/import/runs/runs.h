// Turns the files and directories that a user names into runs of a program.
#pragma once

#include <utilyze/status.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "import/input.h"
#include "import/runs/summary_file.h"

namespace utilyze::import {

/// Something that a report must say about how its files were chosen.
struct RunNotice {
  std::string code;
  std::string message;
  std::string fix;
};

/// The traces of one run or, for the gate, a saved report in their place.
struct Run {
  std::string label{};
  std::vector<Input> inputs{};
  std::string saved_report{};  ///< The text of a JSON report or baseline.
  std::vector<RunNotice> notices{};
  std::vector<SummaryFile> summaries{};  ///< No segment is in two of them, or in an input too.
  Holdings holdings{};                   ///< Of the inputs and the summaries.
  bool has_gaps = false;                 ///< Segments are missing before the last one.
  std::set<std::string> continued{};     ///< The runs in `holdings` that lack segments after it.
  std::set<std::string> ids{};  ///< The run ids of its files; an empty one for a file without.

  [[nodiscard]] bool has_recordings() const { return !inputs.empty() || !summaries.empty(); }
  [[nodiscard]] bool adds_up_restarts() const;
};

/// What happened while files were opened, also if that failed.
struct OpenLog {
  std::vector<std::string> files;  ///< The inputs, which no output may replace.
  std::vector<std::string> warnings;
};

/// For a report: the traces that are named, merged with the newest run of each named directory.
/// The newest segment of a run brings the others, and their summary, with it.
Result<Run> open_run(const std::vector<std::string>& paths, OpenLog& log);

/// As open_run(), for the files that one command has just recorded. One that cannot be read is only
/// a warning, as a rank that died at once must not cost the report on the others.
Run open_recorded_run(const std::vector<std::string>& paths, OpenLog& log);

/// For the gate: calls `visit` with each run in the paths and their subdirectories. A run with
/// neither traces nor a saved report stands for an empty trace. If `visit` fails for a saved report
/// that was found in a directory, that is only a warning.
Status for_each_run(const std::vector<std::string>& paths, OpenLog& log,
                    const std::function<Status(Run&)>& visit);

}  // namespace utilyze::import
