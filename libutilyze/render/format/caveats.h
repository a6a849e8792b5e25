// What a report does not know, in words.
#pragma once

#include <string>

#include "report/report.h"

namespace utilyze::render {

std::string describe(const LossRow& loss);
std::string describe(const NoticeRow& notice);

/// Empty unless the losses may hide work.
std::string incomplete_warning(
    const Report& report,
    const char* consequence = "counts and busy time may be too low. See Losses below.");

}  // namespace utilyze::render
