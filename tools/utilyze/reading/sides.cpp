#include "utilyze/reading/sides.h"

#include <sstream>
#include <utility>

#include "common/reading.h"
#include "gate/saved_runs.h"
#include "render/report/json_report.h"
#include "utilyze/reading/commands.h"

namespace utilyze::commands {
namespace {

/// Traces reach the gate as JSON too, so that a saved report gives the same verdicts as its trace.
Result<std::string> json_report_of(import::Run& run, const Selection& selection) {
  const Result<Report> report = report_on(run, {.selection = selection}, complain);
  UTILYZE_TRY(report.status());
  if (!report->why_empty.empty()) {
    complain(run.label + ": nothing is selected: " + report->why_empty);
  }
  std::ostringstream json;
  render::write_json(*report, {}, json);
  return std::move(json).str();
}

Status add_run(import::Run& found, const Selection& selection, LoadedSide& side) {
  if (!found.has_recordings() && found.saved_report.empty()) {
    side.runs.emplace_back().label = found.label;
    return {};
  }
  Result<std::string> text =
      found.has_recordings() ? json_report_of(found, selection) : std::move(found.saved_report);
  UTILYZE_TRY(text.status());
  Result<gate::Side> runs = gate::read_runs(*text);
  if (!runs.ok()) {
    return Status::error(found.label + ": " + runs.status().message());
  }
  for (gate::Run& run : *runs) {
    run.label = found.label;
    side.runs.push_back(std::move(run));
  }
  side.reports.push_back(std::move(*text));
  return {};
}

}  // namespace

Result<LoadedSide> load_side(const std::vector<std::string>& paths, const Selection& selection) {
  LoadedSide side;
  import::OpenLog log;
  const Status loaded = import::for_each_run(paths, log, [&](import::Run& run) {
    print_warnings(log, complain);
    return add_run(run, selection, side);
  });
  print_warnings(log, complain);
  UTILYZE_TRY(loaded);
  side.files = std::move(log.files);
  return side;
}

}  // namespace utilyze::commands
