// Unified memory in the JSON reports.
#pragma once

#include "profile/unified_memory.h"
#include "render/format/json_values.h"

namespace utilyze::render {

Json migration_json(const MigrationRow& row);
Json memory_totals_json(const UnifiedMemory& memory);

/// The totals, and all that `utilyze-report memory` adds.
Json memory_detail_json(const UnifiedMemory& memory, bool with_history);

}  // namespace utilyze::render
