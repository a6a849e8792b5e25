// Turns what a user names as one side of a comparison into the gate's runs.
#pragma once

#include <utilyze/status.h>

#include <string>
#include <vector>

#include "gate/run.h"
#include "report/selection.h"

namespace utilyze::commands {

struct LoadedSide {
  gate::Side runs;
  std::vector<std::string> baseline_entries;  ///< Only if they were asked for.
  std::vector<std::string> files;
};

/// A path is a trace, a saved report or baseline, or a directory. `selection` applies to traces;
/// saved runs keep theirs.
Result<LoadedSide> load_side(const std::vector<std::string>& paths, const Selection& selection,
                             bool for_baseline);

}  // namespace utilyze::commands
