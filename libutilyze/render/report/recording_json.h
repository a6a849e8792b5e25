// The parts of the JSON report that say how much of a job was recorded, and how it moved.
#pragma once

#include <initializer_list>
#include <utility>

#include "render/format/json_values.h"

namespace utilyze::render {

Json recording_json(const Report& report);
Json course_json(const Report& report);

/// These amounts, scaled up to the whole job. Null unless it was recorded in bursts.
Json scaled_json(
    const Report& report, double scale,
    std::initializer_list<std::pair<const char*, std::optional<std::uint64_t>>> amounts);

/// Fields for a device's object.
Json coverage_json(const Report& report, const DeviceRow& device);

}  // namespace utilyze::render
