// What limits one shape's launches, and how much time that puts at stake. docs/kernels.md has the
// rules.
#pragma once

#include <optional>

#include "analysis/counters/shape_counters.h"
#include "profile/limits.h"

namespace utilyze::analysis {

struct Assessment {
  std::optional<Bottleneck> bottleneck;
  PotentialSavings savings;
  double least_ns = 0;             ///< Their time at the speed of light.
  Source source = Source::kBound;  ///< Of least_ns.
};

Assessment assess(const Shape& shape, KernelOrigin origin, const ShapeCounters& shape_counters,
                  const MetricTable& metrics, double total_ns, std::uint64_t launches);

}  // namespace utilyze::analysis
