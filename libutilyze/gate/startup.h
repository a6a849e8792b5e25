// Takes start-up out of runs that are to be compared.
#pragma once

#include <span>

#include "gate/run.h"

namespace utilyze::gate {

/// Leaves the launches and copies of start-up out of all figures, if that means the same in every
/// run. A kernel that runs only then keeps its own, and is marked.
void leave_out_startup(std::span<Run> runs);

}  // namespace utilyze::gate
