// Takes any bytes down the path that utilyze-report takes a file.
#pragma once

#include <utilyze/reader.h>

#include <string>
#include <string_view>

namespace utilyze::fuzz {

/// As import::open_input, for a file in memory. A refusal must give a reason.
Result<TraceReader> open_bytes(std::string_view bytes);

/// Runs the analyses of the default and of the memory report, whose sums must agree.
void analyse(TraceReader& reader);

/// The text form, with its lines sorted.
std::string sorted_dump(TraceReader& reader);

}  // namespace utilyze::fuzz
