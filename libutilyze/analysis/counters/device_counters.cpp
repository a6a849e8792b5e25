#include "analysis/counters/device_counters.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "analysis/counters/priors.h"
#include "base/arithmetic.h"
#include "trace/vocabulary.h"

namespace utilyze::analysis {
namespace {

constexpr double kNoteworthyMissed = 0.05;
/// In points: what rounding and the span's edges leave uncertain in a device's mean.
constexpr double kMinDeviceError = 0.1;

/// The share of the selected kernels' time that is in cells for which `holds(cell)`.
template <class Predicate>
double share_of_kernel_time(const SampleMixer& mixer, const Predicate& holds) {
  Mean share;
  for (const Cell& cell : mixer.cells()) {
    if (const Subject& subject = mixer.subjects()[cell.subject];
        subject.is_kernel && subject.selected) {
      share.add(holds(cell) ? 1 : 0, cell.total_ns);
    }
  }
  return share.value().value_or(0);
}

/// Calls `on_share(index, percent)` for the percentages of time; the rest go into `means`.
template <class OnShare>
void sort_metrics(std::span<const MetricValue> metrics, MetricTable& table, MeansByKey& means,
                  const OnShare& on_share) {
  for (const MetricValue& metric : metrics) {
    if (!std::isfinite(metric.value)) {
      continue;
    }
    if (const auto index = table.number_of(metric.key)) {
      on_share(*index, std::clamp(metric.value, 0.0, 100.0));
    } else {
      means[std::string(metric.key)].add(metric.value, 1);
    }
  }
}

/// A mean over the time of `mix`, as one over the device's span.
std::optional<Value> over_span(std::optional<Value> value, const CounterSums& mix,
                               const DeviceRow& device) {
  if (!value || device.span_ns == 0) {
    return std::nullopt;
  }
  const auto span = static_cast<double>(device.span_ns);
  value->pct = std::min(value->pct * mix.ns(), 100 * static_cast<double>(device.busy_ns)) / span;
  value->error = value->error ? std::optional(*value->error * mix.ns() / span) : std::nullopt;
  return value;
}

bool is_surer(const std::optional<Value>& value, const std::optional<Value>& other) {
  return value && value->source == Source::kSampled && (!other || value->error < other->error);
}

}  // namespace

std::optional<SampleValues> DeviceCounters::add_sample(const Sample& sample) {
  std::array<double, kMaxMetrics> by_number;  // Only those in the mask are read.
  SampleValues values{sample.start, sample.end};
  sort_metrics(sample.metrics, metrics_, sample_means_, [&](std::size_t number, double pct) {
    values.mask |= mask_of(number);
    by_number.at(number) = pct;
  });
  if (values.mask == 0) {
    return std::nullopt;
  }
  values.values.reserve(sample.metrics.size());
  for (MetricMask rest = values.mask; rest != 0; rest &= rest - 1) {
    values.values.push_back(by_number.at(std::countr_zero(rest)));
  }
  has_samples_ = true;
  return values;
}

void DeviceCounters::add_measurement(const Measurement& measurement, ShapeCounters& shape) {
  ++shape.measured_launches;
  sort_metrics(
      measurement.metrics, metrics_, shape.exact_means, [&](std::size_t number, double pct) {
        shape.exact.resize(std::max(shape.exact.size(), number + 1));
        shape.exact[number].add(pct, static_cast<double>(measurement.end - measurement.start));
      });
}

bool DeviceCounters::has_foreign_activity() const {
  return mixer_.totals().foreign_activity > SampleDoubts::kMaxForeign * mixer_.totals().activity;
}

void DeviceCounters::start_solving(std::uint64_t busy_ns, Clocking clocking) {
  if (has_samples_ && busy_ns > 0 && !has_foreign_activity()) {
    // The thread gets a copy of the table, to which the next trace may add.
    estimates_ = std::async(estimate, std::cref(mixer_), metrics_, clocking);
  }
}

double DeviceCounters::coverage(std::uint64_t busy_ns) const {
  if (!selection_.is_partial()) {
    return std::min(mixer_.totals().busy_ns / static_cast<double>(busy_ns), 1.0);
  }
  Mean sampled;
  for (const Cell& cell : mixer_.cells()) {
    sampled.add(cell.sampled_ns / cell.total_ns,
                mixer_.subjects()[cell.subject].selected ? cell.total_ns : 0);
  }
  return sampled.value().value_or(0);
}

// A sample has all of its set's unit counters or none, so the first stands for the rest.
double DeviceCounters::share_without_units(const std::vector<SubjectEstimate>& estimates) const {
  const std::vector<std::string>& keys = metrics_.keys();
  const auto unit = static_cast<std::size_t>(
      std::ranges::find_first_of(keys, metric::kUnitCounters, {}, {}, &MetricInfo::key) -
      keys.begin());
  const SampledTotals& totals = mixer_.totals();
  if (unit >= totals.metrics.size() ||
      totals.metrics[unit].busy_ns >= (1 - kNoteworthyMissed) * totals.busy_ns) {
    return 0;
  }
  return share_of_kernel_time(mixer_, [&](const Cell& cell) {
    const auto& solved = estimates[cell.subject].metrics;
    const auto has = [&](std::size_t number) { return number < solved.size() && solved[number]; };
    return has(built_in_number(metric::kSmActive)) && !has(unit);
  });
}

std::vector<SubjectEstimate> DeviceCounters::solve(DeviceRow& device) {
  if (!has_samples_ || device.busy_ns == 0) {
    return {};
  }
  device.sampled_pct = 100 * coverage(device.busy_ns);
  if (has_foreign_activity()) {
    device.doubts.foreign = mixer_.totals().foreign_activity / mixer_.totals().activity;
    return {};
  }
  std::vector<SubjectEstimate> estimates = estimates_.get();
  // Crowded cells had less than half the device to themselves.
  device.doubts.crowded =
      share_of_kernel_time(mixer_, [](const Cell& cell) { return crowding_of(cell) > 0.5; });
  device.doubts.pooled = share_of_kernel_time(
      mixer_, [&](const Cell& cell) { return estimates[cell.subject].pooled; });
  device.doubts.without_units = share_without_units(estimates);
  return estimates;
}

// Busy time that no sample covers is taken to be like the rest, and the interval allows for
// anything.
std::optional<Value> DeviceCounters::sampled_value(std::size_t metric,
                                                   const DeviceRow& device) const {
  const auto& totals = mixer_.totals().metrics;
  const auto [integral, covered] =
      metric < totals.size() ? totals[metric] : SampledTotals::PerMetric{};
  const auto busy = static_cast<double>(device.busy_ns);
  if (covered == 0 || covered < kEnoughForAGpu.min_share * busy) {
    return std::nullopt;
  }
  const double while_busy = std::min(integral / covered, 100.0);
  const double uncovered = std::max(busy - covered, 0.0);
  const auto span = static_cast<double>(device.span_ns);
  return Value{std::min((integral + while_busy * uncovered) / span, 100.0), Source::kSampled,
               kMinDeviceError + std::max(while_busy, 100 - while_busy) * uncovered / span};
}

// The device's own samples say more than their sum by kernel, unless a selection cuts through them.
void DeviceCounters::add_work(const ShapeCounters& shape, bool is_kernel, double total_ns) {
  of_all_work_.add(
      ShapeCounters{.geometry = shape.geometry, .sampled = shape.sampled}.sums(total_ns));
  if (is_kernel) {
    of_kernels_.add(selection_.is_partial()
                        ? shape.sums(total_ns)
                        : ShapeCounters{shape.geometry, shape.exact}.sums(total_ns));
  }
}

void DeviceCounters::finish(DeviceRow& device) const {
  const bool by_kernel = selection_.is_partial();
  Counters counters = of_kernels_.read(metrics_.keys());
  const Counters solved = of_all_work_.read(metrics_.keys());
  for (std::size_t metric = 0; metric < metrics_.keys().size(); ++metric) {
    const std::string& key = metrics_.keys()[metric];
    const std::optional<Value> ceiling =
        over_span(of_all_work_.bound(metric), of_all_work_, device);
    std::optional<Value> value = counters[key];
    value =
        value && value->source == Source::kBound ? ceiling : over_span(value, of_kernels_, device);
    std::optional<Value> sampled = sampled_value(metric, device);
    // Where a metric has few samples, as when sets take turns, the kernels stand for the rest.
    if (const std::optional<Value> summed = over_span(solved[key], of_all_work_, device);
        !by_kernel && is_surer(summed, sampled)) {
      sampled = summed;
    }
    if (sampled && (!by_kernel || (!has_foreign_activity() && !is_surer(value, sampled)))) {
      // A sample that reaches beyond the span can hold activity from outside it.
      if (ceiling && !has_foreign_activity()) {
        sampled->pct = std::min(sampled->pct, ceiling->pct);
      }
      value = sampled;
    }
    counters.set(key, value);
  }
  device.counter_sums = {counters, metrics_.keys(), static_cast<double>(device.span_ns)};
  device.counters = std::move(counters);
  device.means = by_kernel ? MeansByKey() : sample_means_;
}

}  // namespace utilyze::analysis
