// Judges runs against other runs, and against a budget.
#pragma once

#include "gate/budget.h"
#include "gate/outcome.h"

namespace utilyze::gate {

/// `force` judges runs that should not be compared, unless one has no kernels.
Outcome compare(const Side& base, const Side& next, const Budget& budget, bool force);
Outcome check(const Side& runs, const Budget& budget, bool force);

}  // namespace utilyze::gate
