// Turns what a user names as one side of a comparison into the gate's runs.
#pragma once

#include <utilyze/status.h>

#include <string>
#include <vector>

#include "base/output.h"
#include "gate/run.h"
#include "utilyze/reading/commands.h"

namespace utilyze::commands {

struct LoadedSide {
  gate::Side runs;
  std::vector<std::string> baseline_entries;  ///< Only if they were asked for.
};

/// A path is a trace, a saved report or baseline, or a directory. The selection applies to traces;
/// saved runs must have the same one, if one is given. The files that are read go into `rules`.
Result<LoadedSide> load_side(const std::vector<std::string>& paths, const Options& options,
                             OutputRules& rules, bool for_baseline = false);

}  // namespace utilyze::commands
