#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace utilyze::analysis {

/// Of at least one value.
inline double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

}  // namespace utilyze::analysis
