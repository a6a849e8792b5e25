#include "analysis/device_analysis.h"

#include <bit>
#include <cmath>
#include <utility>

namespace utilyze::analysis {
namespace {

/// Beyond this share of unexplained activity, the recorded kernels cannot be told from the rest.
constexpr double kMostForeignShare = 0.05;
constexpr double kLeastCoverage = 0.2;
constexpr double kNoteworthyCoverage = 0.95;
/// In points: what rounding and the span's edges leave uncertain in a device's mean.
constexpr double kLeastDeviceError = 0.1;

std::string whole_percent(double share) { return std::to_string(std::lround(100 * share)) + "%"; }

/// Calls `on_share(index, percent)` for the percentages of time; the rest go into `means`.
template <class OnShare>
void sort_metrics(std::span<const MetricValue> metrics, MetricTable& table, NamedMeans& means,
                  const OnShare& on_share) {
  for (const MetricValue& metric : metrics) {
    if (!std::isfinite(metric.value)) {
      continue;
    }
    if (const auto index = table.index_of(metric.key)) {
      on_share(*index, std::clamp(metric.value, 0.0, 100.0));
    } else {
      means[std::string(metric.key)].add(metric.value, 1);
    }
  }
}

}  // namespace

DeviceAnalysis::DeviceAnalysis(DeviceId id, std::string host, const Device& record,
                               MetricTable& metrics)
    : limits_(record), metrics_(metrics) {
  row_.id = id;
  row_.name = std::exchange(limits_.name, {});
  row_.uuid = std::exchange(limits_.uuid, {});
  row_.host = std::move(host);
}

std::uint32_t DeviceAnalysis::add_entry(const Shape* shape, const Geometry& geometry) {
  entries_.push_back({.shape = shape, .evidence = {geometry}});
  return mixer_.add_subject(geometry, shape != nullptr);
}

std::uint32_t DeviceAnalysis::add_shape(const Shape& shape) {
  return add_entry(&shape, geometry_of(shape, limits_));
}

void DeviceAnalysis::add_kernel(std::uint32_t shape, Time start, Time end) {
  entries_[shape].durations.add(end - start);
  timeline_.add_work(start, end, shape);
  ++row_.kernel_count;
}

void DeviceAnalysis::add_transfer(CopyKind kind, Time start, Time end) {
  std::optional<std::uint32_t>& entry = transfer_entries_.at(static_cast<std::size_t>(kind));
  if (!entry) {
    // Copies to and from the host run on copy engines; the others may run on the SMs.
    const bool on_sms = kind == CopyKind::kUnknown || kind == CopyKind::kDeviceToDevice ||
                        kind == CopyKind::kPeerToPeer;
    entry = add_entry(nullptr, on_sms ? Geometry{} : Geometry{0, 0, 0, false});
  }
  entries_[*entry].durations.add(end - start);
  timeline_.add_work(start, end, *entry);
}

void DeviceAnalysis::add_sample(const Sample& sample) {
  std::array<double, kMostMetrics> by_index{};
  SampleValues values{sample.start, sample.end};
  sort_metrics(sample.metrics, metrics_, sample_means_, [&](std::size_t index, double pct) {
    values.mask |= 1U << index;
    by_index.at(index) = pct;
  });
  values.values.reserve(sample.metrics.size());
  for (MetricMask rest = values.mask; rest != 0; rest &= rest - 1) {
    values.values.push_back(by_index.at(std::countr_zero(rest)));
  }
  if (values.mask != 0) {
    has_samples_ = true;
    timeline_.add_sample(std::move(values));
  }
}

void DeviceAnalysis::add_measurement(std::uint32_t shape, const Measurement& measurement) {
  Evidence& evidence = entries_[shape].evidence;
  ++evidence.measured_launches;
  sort_metrics(
      measurement.metrics, metrics_, evidence.exact_means, [&](std::size_t index, double pct) {
        evidence.exact.resize(std::max(evidence.exact.size(), index + 1));
        evidence.exact[index].add(pct, static_cast<double>(measurement.end - measurement.start));
      });
}

void DeviceAnalysis::add_notice(std::vector<NoticeRow>& notices, std::string code,
                                std::string message, std::string fix) const {
  notices.push_back({std::string(source::kCounters), std::move(code), std::move(message),
                     std::move(fix), row_.id});
}

bool DeviceAnalysis::has_foreign_activity() const {
  return mixer_.totals().foreign_activity > kMostForeignShare * mixer_.totals().activity;
}

void DeviceAnalysis::solve(std::vector<NoticeRow>& notices) {
  const SampledTotals& totals = mixer_.totals();
  const double coverage = std::min(totals.busy_ns / static_cast<double>(row_.busy_ns), 1.0);
  row_.sampled_pct = 100 * coverage;
  if (coverage < kNoteworthyCoverage) {
    add_notice(notices, "sample_gaps",
               "Samples cover " + whole_percent(coverage) +
                   " of the busy time; the rest is unknown, not idle.",
               "");
  }
  if (mixer_.overflowed()) {
    add_notice(notices, "too_many_shapes",
               "There are too many different kernels to use every sample, so the later ones may "
               "lack counters.",
               "Record a shorter window with UTILYZE_DURATION.");
  }
  if (has_foreign_activity()) {
    add_notice(notices, "foreign_activity",
               "At least " + whole_percent(totals.foreign_activity / totals.activity) +
                   " of the sampled activity is not from work in this trace, but probably from "
                   "another process. The GPU's counters include it; kernels get only bounds.",
               "Record with the GPU to yourself, or report on all its processes' traces together.");
    return;
  }
  std::vector<SubjectEstimate> estimates = estimate(mixer_, metrics_.keys().size());
  for (std::size_t subject = 0; subject < estimates.size(); ++subject) {
    entries_[subject].evidence.sampled = std::move(estimates[subject]);
  }
}

// Busy time that no sample covers is taken to be like the rest, and the interval allows for
// anything.
std::optional<Value> DeviceAnalysis::sampled_value(std::size_t metric) const {
  const auto& [integral, covered] = mixer_.totals().metrics[metric];
  const auto busy = static_cast<double>(row_.busy_ns);
  if (covered == 0 || covered < kLeastCoverage * busy) {
    return std::nullopt;
  }
  const double while_busy = std::min(integral / covered, 100.0);
  const double uncovered = std::max(busy - covered, 0.0);
  const auto span = static_cast<double>(row_.span_ns);
  return Value{std::min((integral + while_busy * uncovered) / span, 100.0), Source::kSampled,
               kLeastDeviceError + std::max(while_busy, 100 - while_busy) * uncovered / span};
}

DeviceRow DeviceAnalysis::finish(KernelTable& kernels, std::vector<NoticeRow>& notices) {
  advance(std::numeric_limits<Time>::max());
  mixer_.finish();
  const BusyTime& time = timeline_.busy_time();
  row_.span_ns = time.span_ns;
  row_.busy_ns = time.busy_ns;
  row_.idle_ns = time.span_ns - time.busy_ns;
  row_.paused_ns = time.paused_ns;
  if (has_samples_ && time.busy_ns > 0) {
    solve(notices);
  }

  const std::size_t metric_count = metrics_.keys().size();
  CounterMix of_kernels(metric_count);
  CounterMix of_all_work(metric_count);
  for (Entry& entry : entries_) {
    if (entry.durations.count() > 0) {
      of_all_work.add({entry.evidence.geometry}, static_cast<double>(entry.durations.total()));
    }
    if (entry.shape != nullptr && entry.durations.count() > 0) {
      kernels.add(*entry.shape, entry.durations, entry.evidence);
      entry.evidence.sampled = {};  // The device's own samples say more than their sum by kernel.
      of_kernels.add(entry.evidence, static_cast<double>(entry.durations.total()));
    }
  }
  if (of_kernels.measured_launches() > 0) {
    add_notice(
        notices, "exact_timing",
        "Measuring launches exactly stalls the program, so the GPU looks more idle than it is.",
        "Take busy and idle times from a sampled run.");
  }

  row_.counters = of_kernels.counters();
  row_.counters.means = values_of(sample_means_);
  const auto over_span = [&](std::optional<Value> value, const CounterMix& mix) {
    if (value && time.span_ns > 0) {
      value->pct = std::min(value->pct * mix.total_ns(), 100 * static_cast<double>(time.busy_ns)) /
                   static_cast<double>(time.span_ns);
      return value;
    }
    return std::optional<Value>();
  };
  for (std::size_t metric = 0; metric < metric_count; ++metric) {
    std::optional<Value>& value = row_.counters.values[metric];
    const std::optional<Value> ceiling = over_span(of_all_work.bound(metric), of_all_work);
    if (const auto sampled = sampled_value(metric)) {
      value = sampled;
      // A sample that reaches beyond the span can hold activity from outside it.
      if (ceiling && !has_foreign_activity()) {
        value->pct = std::min(value->pct, ceiling->pct);
      }
    } else if (value) {
      value = value->source == Source::kExact ? over_span(value, of_kernels) : ceiling;
    }
  }
  return row_;
}

}  // namespace utilyze::analysis
