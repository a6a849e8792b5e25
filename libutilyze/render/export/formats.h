// The writers that export.cpp chooses from.
#pragma once

#include <ostream>

#include "analysis/overview/second_pass.h"
#include "report/report.h"

namespace utilyze::render {

// perfetto_export.cpp
void write_perfetto(const Report& report, const analysis::AnalysedTraces& traces,
                    std::ostream& out);

// sqlite_export.cpp
/// `output` names the file that `out` will become.
Status write_sqlite(const Report& report, const analysis::AnalysedTraces& traces,
                    const std::string& output, std::ostream& out);

// stack_export.cpp
/// A gzipped profile.proto with three values: GPU time, idle time and launches.
Status write_pprof(const Report& report, std::ostream& out);

/// A line for each stack, "outer;inner;kernel nanoseconds". Idle time ends in "[GPU idle]".
void write_folded(const Report& report, std::ostream& out);

}  // namespace utilyze::render
