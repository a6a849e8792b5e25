#include "utilyze/reading/sides.h"

#include <utility>

#include "base/error_codes.h"
#include "common/reading.h"
#include "gate/saved_runs.h"

namespace utilyze::commands {
namespace {

Status add_run(import::Run& found, const Selection& selection, bool for_baseline,
               LoadedSide& side) {
  const auto add = [&](const gate::SavedRun& run) {
    side.runs.emplace_back(gate::run_of(run.report, run.lacks)).label = found.label;
    if (for_baseline) {
      side.baseline_entries.push_back(gate::baseline_entry(run));
    }
  };
  if (found.has_recordings()) {
    Result<Profile> profile = profile_of(found, {.selection = selection});
    UTILYZE_TRY(profile.status());
    warn_incomplete(profile->incomplete_paths);
    if (!profile->why_empty.empty()) {
      complain(found.label + ": nothing is selected: " + profile->why_empty);
    }
    add({tables_of(std::move(*profile))});
  } else if (found.saved_report.empty()) {
    side.runs.emplace_back().label = found.label;
  } else {
    const std::size_t before = side.runs.size();
    if (const Status loaded = gate::load_runs(found.saved_report, add); !loaded.ok()) {
      side.runs.resize(before);
      side.baseline_entries.resize(for_baseline ? before : 0);
      return Status::error(found.label + ": " + loaded.message());
    }
  }
  return {};
}

}  // namespace

Result<LoadedSide> load_side(const std::vector<std::string>& paths, const Options& options,
                             OutputRules& rules, bool for_baseline) {
  LoadedSide side;
  import::OpenLog log;
  const Status loaded = import::for_each_run(paths, log, [&](import::Run& run) {
    print_warnings(log);
    return add_run(run, options.selection, for_baseline, side);
  });
  print_warnings(log);
  UTILYZE_TRY(loaded);
  rules.inputs.insert(rules.inputs.end(), log.files.begin(), log.files.end());
  const std::string wanted = options.selection.words();
  for (const gate::Run& run : side.runs) {
    if (!wanted.empty() && run.selection != wanted) {
      return Status::error(
          run.label + " was saved with " +
              (run.selection.empty() ? "no selection" : "the selection \"" + run.selection + "\"") +
              ", so \"" + wanted + "\" cannot be applied; save it again with these options",
          kRunsNotComparable);
    }
  }
  return side;
}

}  // namespace utilyze::commands
