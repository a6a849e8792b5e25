#include "capture/exact/measurement_join.h"

#include <algorithm>

#include "capture/core/stored_value.h"
#include "trace/unit_counters.h"

namespace utilyze::capture {

void MeasurementJoin::add(const Kernel& kernel, Visitor& out) {
  add_half(kernel.correlation, &Halves::kernel, kernel, out);
}

void MeasurementJoin::add(std::uint64_t correlation, RangeValues values, Visitor& out) {
  add_half(correlation, &Halves::values, std::move(values), out);
}

template <class Half>
void MeasurementJoin::add_half(std::uint64_t correlation, std::optional<Half> Halves::* slot,
                               Half half, Visitor& out) {
  const auto found = waiting_.find(correlation);
  if (found == waiting_.end()) {
    return;
  }
  Halves& halves = found->second;
  halves.*slot = std::move(half);
  if (halves.kernel && halves.values) {
    deliver(*halves.kernel, *halves.values, out);
    waiting_.erase(found);
  }
}

void MeasurementJoin::deliver(const Kernel& kernel, const RangeValues& values, Visitor& out) {
  if (kernel.start == 0 || kernel.end <= kernel.start || !(values.duration_ns > 0)) {
    ++untimed_;
    return;
  }
  const double stretch = values.duration_ns / static_cast<double>(kernel.end - kernel.start);
  std::vector<MetricValue> metrics;
  for (const auto& [key, value] : values.metrics) {
    append_value(metrics, key,
                 metric::is_share_of_time(key) ? std::min(value * stretch, 100.0) : value);
  }
  out.on_measurement({kernel.device, kernel.start, kernel.end, kernel.shape, metrics});
}

}  // namespace utilyze::capture
