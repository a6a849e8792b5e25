// Records as the tracks of a Perfetto trace.
#pragma once

#include <ostream>

#include "analysis/overview/second_pass.h"
#include "report/report.h"

namespace utilyze::render {

void write_perfetto(const Report& report, const analysis::AnalysedTraces& traces,
                    std::ostream& out);

}  // namespace utilyze::render
