// The parts of the JSON report that say where the time went, and why.
#pragma once

#include "analysis/report.h"
#include "utilyze-report/json_values.h"

namespace utilyze::render {

Json occupancy_json(const std::optional<analysis::Occupancy>& occupancy);
Json finding_json(const analysis::Finding& finding);

// Fields for a device's object, and for a process's.
Json diagnosis_json(const analysis::DeviceRow& device);
Json work_json(const std::vector<analysis::WorkerTime>& gpus);

}  // namespace utilyze::render
