// What follows from a report's tables alone, whether they come from traces or from summaries.
#pragma once

#include "report/report.h"

namespace utilyze::analysis {

/// Only for bursts that belong to no row of the report's processes.
void add_bursts(const Bursts& bursts, Recording& recording);

/// Fills in how much of the job was recorded, and the findings.
void draw_conclusions(Report& report);

}  // namespace utilyze::analysis
