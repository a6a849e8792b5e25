// Records as the rows of an SQLite database.
#pragma once

#include <ostream>

#include "analysis/overview/second_pass.h"
#include "report/report.h"

namespace utilyze::render {

/// `output` names the file that `out` will become.
Status write_sqlite(const Report& report, const analysis::AnalysedTraces& traces,
                    const std::string& output, std::ostream& out);

}  // namespace utilyze::render
