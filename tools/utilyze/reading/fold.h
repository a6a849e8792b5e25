// `summarise` on the library's behalf, which deletes the inputs afterwards.
#pragma once

#include "utilyze/reading/commands.h"

namespace utilyze::commands {

/// Adds the inputs to the summary at the output, and answers as settings/folding.h says.
Status fold(const Options& options);

}  // namespace utilyze::commands
