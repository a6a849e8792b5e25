#include "analysis/counters/shape_counters.h"

#include <algorithm>

namespace utilyze::analysis {

CounterSums ShapeCounters::sums(double total_ns) const {
  std::vector<CounterSums::Metric> metrics(
      std::max({metric::kBuiltIn.size(), exact.size(), sampled.metrics.size()}));
  for (std::size_t number = 0; CounterSums::Metric& sums : metrics) {
    if (const auto pct = number < exact.size() ? exact[number].value() : std::nullopt) {
      sums.exact_share = 1;
      sums.exact = *pct;
    }
    if (const auto estimate =
            number < sampled.metrics.size() ? sampled.metrics[number] : std::nullopt) {
      sums.sampled_share = 1;
      sums.sampled = estimate->pct;
      sums.error = estimate->error;  // Errors add up, as similar kernels err the same way.
    }
    if (const auto pct = number < metric::kBuiltIn.size()
                             ? geometry.bound(metric::kBuiltIn.at(number).key)
                             : std::nullopt) {
      sums.bound_share = 1;
      sums.bound = *pct;
    }
    ++number;
  }
  return CounterSums(std::move(metrics), 0).over(total_ns);
}

}  // namespace utilyze::analysis
