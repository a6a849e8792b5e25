// The loops of a report, as JSON.
#pragma once

#include "render/format/json_values.h"

namespace utilyze::render {

/// With `list_steps`, each loop has its single steps too.
Json loop_json(const Report& report, const LoopRow& loop, bool list_steps);

}  // namespace utilyze::render
