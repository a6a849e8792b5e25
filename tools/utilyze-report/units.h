// The renderers write numbers as the findings do.
#pragma once

#include "analysis/units.h"

namespace utilyze::render {

using analysis::bytes;
using analysis::duration;
using analysis::grouped;
using analysis::marked;
using analysis::percent;

}  // namespace utilyze::render
