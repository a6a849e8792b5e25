// The report for a terminal.
#pragma once

#include <ostream>

#include "analysis/report.h"

namespace utilyze::render {

struct TextOptions {
  bool colour = false;
  std::size_t top = 20;  ///< The number of kernels to list; 0 for all.
};

void write_text(const analysis::Report& report, const TextOptions& options, std::ostream& out);

}  // namespace utilyze::render
