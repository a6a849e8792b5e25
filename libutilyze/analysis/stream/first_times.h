// When a trace begins.
#pragma once

#include <utilyze/reader.h>

#include "analysis/common/time_order.h"

namespace utilyze::analysis {

/// Each is kEndOfTime if the trace has no such record with valid times.
struct FirstTimes {
  Time work = kEndOfTime;   ///< The start of the earliest kernel, copy or memset.
  Time other = kEndOfTime;  ///< Of the earliest migration or range. Valid only if there is no work.
};

/// Reads no further than it must, and leaves the reader rewound.
FirstTimes first_times_of(TraceReader& reader);

}  // namespace utilyze::analysis
