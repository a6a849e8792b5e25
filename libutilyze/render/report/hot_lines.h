// The source lines with the most PC samples, and their text.
#pragma once

#include "render/report/tables.h"

namespace utilyze::render {

/// One kernel's, with notes on the files whose text is missing.
Listing list_source_lines(const Report& report, const Stalls& stalls);

/// The first few of the main kernels. It has no rows if none of their files is at hand.
Listing list_hot_lines(const Report& report);

/// With the half-width of a 95% interval.
Cell share_of_samples(std::uint64_t part, std::uint64_t all);

}  // namespace utilyze::render
