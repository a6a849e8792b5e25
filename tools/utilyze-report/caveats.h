// The part of a text report that says what it does not know.
#pragma once

#include "analysis/report.h"
#include "utilyze-report/table.h"

namespace utilyze::render {

std::string describe(const analysis::LossRow& loss);
std::string describe(const analysis::NoticeRow& notice);

/// Nothing, for a report of whole traces.
void write_incomplete_banner(const analysis::Report& report, Page& page);

void write_caveats(const std::vector<analysis::LossRow>& losses,
                   const std::vector<analysis::NoticeRow>& notices, Page& page);

}  // namespace utilyze::render
