// Records as the tracks of a Perfetto trace.
#pragma once

#include <ostream>

#include "analysis/overview_pass.h"
#include "analysis/report.h"

namespace utilyze::render {

/// `paths` name the traces.
void write_perfetto(const analysis::Report& report, const analysis::AnalysedTraces& traces,
                    const std::vector<std::string>& paths, std::ostream& out);

}  // namespace utilyze::render
