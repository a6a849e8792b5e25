// Unified memory in the JSON reports.
#pragma once

#include "analysis/memory_report.h"
#include "utilyze-report/json_values.h"

namespace utilyze::render {

Json memory_totals_json(const analysis::UnifiedMemory& memory);

/// The totals, and all that `utilyze-report memory` adds.
Json memory_detail_json(const analysis::UnifiedMemory& memory, bool with_history);

}  // namespace utilyze::render
