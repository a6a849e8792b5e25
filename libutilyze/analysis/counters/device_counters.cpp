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

/// Beyond this share of unexplained activity, the recorded kernels cannot be told from the rest.
constexpr double kMaxForeignShare = 0.05;
constexpr double kMinCoverage = 0.2;
constexpr double kNoteworthyCoverage = 0.95;
constexpr double kNoteworthyCrowded = 0.25;
constexpr double kNoteworthyPooled = 0.05;
constexpr double kNoteworthyMissed = 0.05;
/// In points: what rounding and the span's edges leave uncertain in a device's mean.
constexpr double kMinDeviceError = 0.1;

std::string whole_percent(double share) { return std::to_string(std::lround(100 * share)) + "%"; }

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

/// Crowded cells had less than half the device to themselves.
double crowded_share(const SampleMixer& mixer) {
  return share_of_kernel_time(mixer, [](const Cell& cell) { return crowding_of(cell) > 0.5; });
}

double pooled_share(const SampleMixer& mixer, const std::vector<SubjectEstimate>& estimates) {
  return share_of_kernel_time(mixer,
                              [&](const Cell& cell) { return estimates[cell.subject].pooled; });
}

/// Calls `on_share(index, percent)` for the percentages of time; the rest go into `means`.
template <class OnShare>
void sort_metrics(std::span<const MetricValue> metrics, MetricTable& table, NamedMeans& means,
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
std::optional<Value> over_span(std::optional<Value> value, const CounterMix& mix,
                               const DeviceRow& device) {
  if (!value || device.span_ns == 0) {
    return std::nullopt;
  }
  const auto span = static_cast<double>(device.span_ns);
  value->pct =
      std::min(value->pct * mix.total_ns(), 100 * static_cast<double>(device.busy_ns)) / span;
  value->error = value->error ? std::optional(*value->error * mix.total_ns() / span) : std::nullopt;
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
  return mixer_.totals().foreign_activity > kMaxForeignShare * mixer_.totals().activity;
}

void DeviceCounters::start_solving(std::uint64_t busy_ns, double throttling) {
  if (has_samples_ && busy_ns > 0 && !has_foreign_activity()) {
    // The thread gets a copy of the table, to which the next trace may add.
    estimates_ = std::async(estimate, std::cref(mixer_), metrics_, throttling);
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

std::optional<NoticeRow> coverage_notice(double covered) {
  if (covered >= kNoteworthyCoverage) {
    return std::nullopt;
  }
  return NoticeRow{std::string(source::kCounters), std::string(kSampleGaps),
                   "Samples cover " + whole_percent(covered) +
                       " of the busy time; the rest is unknown, not idle.",
                   "", std::nullopt};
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

SolvedSamples DeviceCounters::solve(std::uint64_t busy_ns) {
  SolvedSamples solved;
  if (!has_samples_ || busy_ns == 0) {
    return solved;
  }
  const auto add_notice = [&](const char* code, std::string message, const char* fix) {
    solved.notices.push_back(
        {std::string(source::kCounters), code, std::move(message), fix, std::nullopt});
  };
  const SampledTotals& totals = mixer_.totals();
  const double covered = coverage(busy_ns);
  solved.sampled_pct = 100 * covered;
  if (std::optional<NoticeRow> gaps = coverage_notice(covered)) {
    solved.notices.push_back(std::move(*gaps));
  }
  if (mixer_.equations().overflowed()) {
    add_notice("too_many_shapes",
               "There are too many different kernels to use every sample, so the later ones may "
               "lack counters.",
               "Record a shorter window with UTILYZE_DURATION.");
  }
  if (has_foreign_activity()) {
    add_notice("foreign_activity",
               "At least " + whole_percent(totals.foreign_activity / totals.activity) +
                   " of the sampled activity is not from work in this trace, but probably from "
                   "another process. The GPU's counters include it; kernels get only bounds.",
               "Record with the GPU to yourself, or report on all its processes' traces together.");
    return solved;
  }
  if (const double crowded = crowded_share(mixer_); crowded >= kNoteworthyCrowded) {
    add_notice(
        "crowded",
        whole_percent(crowded) +
            " of the kernels' time was spent competing with other streams for the SMs. "
            "Those kernels' own counters are rough, or left out; the GPU's are not affected.",
        "UTILYZE_COUNTERS=exact measures kernels one at a time.");
  }
  solved.estimates = estimates_.get();
  if (const double pooled = pooled_share(mixer_, solved.estimates); pooled >= kNoteworthyPooled) {
    add_notice(
        "pooled_shapes",
        whole_percent(pooled) +
            " of the kernels' time is in shapes that ran too briefly to be solved alone. Each "
            "gets the counters of its kernel's shapes of about that size.",
        "UTILYZE_COUNTERS=exact measures every shape.");
  }
  if (const double missed = share_without_units(solved.estimates); missed >= kNoteworthyMissed) {
    add_notice("unit_gaps",
               whole_percent(missed) +
                   " of the kernels' time lacks the unit counters, which only some samples have. A "
                   "limit in caches, shared memory, atomics or FP64 goes unseen there.",
               "Record that part alone, or name the counters that you need in UTILYZE_METRICS.");
  }
  return solved;
}

// Busy time that no sample covers is taken to be like the rest, and the interval allows for
// anything.
std::optional<Value> DeviceCounters::sampled_value(std::size_t metric,
                                                   const DeviceRow& device) const {
  const auto& totals = mixer_.totals().metrics;
  const auto [integral, covered] =
      metric < totals.size() ? totals[metric] : SampledTotals::PerMetric{};
  const auto busy = static_cast<double>(device.busy_ns);
  if (covered == 0 || covered < kMinCoverage * busy) {
    return std::nullopt;
  }
  const double while_busy = std::min(integral / covered, 100.0);
  const double uncovered = std::max(busy - covered, 0.0);
  const auto span = static_cast<double>(device.span_ns);
  return Value{std::min((integral + while_busy * uncovered) / span, 100.0), Source::kSampled,
               kMinDeviceError + std::max(while_busy, 100 - while_busy) * uncovered / span};
}

Counters DeviceCounters::of_device(std::span<const SubjectWork> subjects,
                                   const DeviceRow& device) const {
  // The device's own samples say more than their sum by kernel, unless a selection cuts through
  // them.
  const bool by_kernel = selection_.is_partial();
  CounterMix of_kernels;
  CounterMix of_all_work;
  for (const SubjectWork& work : subjects) {
    if (work.count == 0) {
      continue;
    }
    const auto total_ns = static_cast<double>(work.total_ns);
    of_all_work.add({.geometry = work.counters->geometry, .sampled = work.counters->sampled},
                    total_ns);
    if (work.is_kernel) {
      ShapeCounters shape = *work.counters;
      shape.sampled = by_kernel ? shape.sampled : SubjectEstimate{};
      of_kernels.add(shape, total_ns);
    }
  }
  Counters counters = of_kernels.counters(metrics_);
  const Counters solved = of_all_work.counters(metrics_);
  counters.means = values_of(by_kernel ? NamedMeans{} : sample_means_);
  for (std::size_t metric = 0; metric < metrics_.keys().size(); ++metric) {
    const std::string& key = metrics_.keys()[metric];
    const std::optional<Value> ceiling = over_span(of_all_work.bound(key), of_all_work, device);
    std::optional<Value> value = counters[key];
    value =
        value && value->source == Source::kBound ? ceiling : over_span(value, of_kernels, device);
    std::optional<Value> sampled = sampled_value(metric, device);
    // Where a metric has few samples, as when sets take turns, the kernels stand for the rest.
    if (const std::optional<Value> summed = over_span(solved[key], of_all_work, device);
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
  return counters;
}

}  // namespace utilyze::analysis
