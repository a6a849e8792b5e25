// The parts of the JSON report that say how much of a job was recorded, and how it moved.
#pragma once

#include "render/format/json_values.h"

namespace utilyze::render {

Json recording_json(const Report& report);
Json course_json(const Report& report);

}  // namespace utilyze::render
