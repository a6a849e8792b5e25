// The table of any dimension that has no records of its own, and that of who holds device memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "render/report/tables.h"

namespace utilyze::render {

/// The columns refer to the report.
Columns<GroupRow> group_columns(const Report& report, const Dimension& dimension);
/// `dimension` must outlive the result.
TableInfo table_of(const Dimension& dimension);

/// For the first `top` devices, or all for 0.
Listing list_memory_peaks(const Report& report, std::size_t top, Output output);

}  // namespace utilyze::render
