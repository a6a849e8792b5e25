// How a counter's value goes into the trace.
#pragma once

#include <utilyze/records.h>

#include <cmath>
#include <vector>

#include "trace/unit_counters.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {

/// Percentages keep three decimals, which the format stores compactly. What CUPTI could not measure
/// (NaN, as on shared MIG units) is left out.
inline void append_value(std::vector<MetricValue>& metrics, std::string_view key, double value) {
  if (std::isfinite(value)) {
    metrics.push_back(
        {key, metric::is_share_of_time(key) ? std::round(value * 1000) / 1000 : value});
  }
}

}  // namespace utilyze::capture
