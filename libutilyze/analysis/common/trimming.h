// A total of durations that rare outliers do not move, and how sure it is.
#pragma once

#include <span>

#include "profile/timing.h"

namespace utilyze::analysis {

struct Tally {
  double duration = 0;
  double times = 0;
};

Trimmed trim(std::span<const Tally> ascending);

}  // namespace utilyze::analysis
