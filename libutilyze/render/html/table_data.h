// The report's tables as data for the page's script, which only draws and sorts them.
//
// A table is {title, columns, notes}, and a column {heading, kind, description}. A cell is null if
// it is unknown, and otherwise [text, number to sort by or null, style classes].
#pragma once

#include <cstdint>
#include <string>

#include "render/format/json_values.h"
#include "report/report.h"

namespace utilyze::render {

/// As duration(), with a space and a real "µ": "1.50 µs".
std::string page_duration(std::uint64_t nanoseconds);

/// Sets page["tables"][id] and page["rows"][id] for each table but those of kernels and shapes.
void add_side_tables(const Report& report, Json& page);

/// Sets page["kernel_columns"], page["shape_columns"] and page["kernels"], a list of {name,
/// mangled_name, short_name, facts, cells, shape_count, shapes: [{total_ns, cells}]}. The first
/// kernels also have a `detail`: {facts, tables: [{columns, rows, notes}], roofline, point}.
void add_kernel_tables(const Report& report, Json& page);

}  // namespace utilyze::render
