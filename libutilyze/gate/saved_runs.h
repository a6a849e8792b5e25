// Loads JSON reports, and baselines: {"schema": 1, "runs": [REPORT, ...]}, in which each report
// keeps only the fields that the gate reads.
#pragma once

#include <utilyze/status.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "gate/run.h"

namespace utilyze::gate {

struct SavedRun {
  Report report;
  Lacks lacks{};
};

/// Calls `visit` with each run, as far as the gate needs it.
Status load_runs(std::string_view text, const std::function<void(const SavedRun&)>& visit);

/// One run of a baseline. It has a kernel a line, for the sake of diffs, and names no folder.
std::string baseline_entry(const SavedRun& saved);
std::string baseline_of(const std::vector<std::string>& entries);

}  // namespace utilyze::gate
