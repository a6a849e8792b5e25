// Reads the text of a report's hottest lines from the files on this machine.
#pragma once

#include "report/report.h"

namespace utilyze {

/// Gives each StallLine its text, unless its file is not at hand or is no longer the one that was
/// sampled. A trace may name any path, so only regular files of source code are read. The text is
/// trimmed, cut and printable.
void add_source_text(Report& report);

}  // namespace utilyze
