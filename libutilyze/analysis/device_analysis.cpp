#include "analysis/device_analysis.h"

#include <bit>
#include <cmath>
#include <utility>

#include "analysis/demangle.h"
#include "analysis/headroom.h"
#include "analysis/short_name.h"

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
                               const Selection& selection, Tables& tables)
    : limits_(record), selection_(selection), tables_(tables), timeline_(!selection.range.empty()) {
  row_.id = id;
  row_.name = std::exchange(limits_.name, {});
  row_.uuid = std::exchange(limits_.uuid, {});
  row_.host = std::move(host);
  row_.sm_count = record.sm_count;
}

std::uint32_t DeviceAnalysis::add_entry(Entry entry, std::size_t process) {
  entry.role.owner =
      static_cast<std::uint32_t>(std::ranges::find(owners_, process) - owners_.begin());
  if (entry.role.owner == owners_.size()) {
    owners_.push_back(process);
  }
  timeline_.ledger.add_subject(entry.role);
  const Entry& added = entries_.emplace_back(std::move(entry));
  return timeline_.mixer.add_subject(added.evidence.geometry, added.shape != nullptr,
                                     added.role.selected);
}

std::uint32_t DeviceAnalysis::add_shape(const Shape& shape, std::size_t process, bool selected) {
  const Role role{
      .kind = is_communication(shape.name) ? WorkKind::kCommunication : WorkKind::kCompute,
      .selected = selected,
      .name = names_.try_emplace(shape.name, names_.size()).first->second};
  return add_entry({.shape = &shape, .role = role, .evidence = {geometry_of(shape, limits_)}},
                   process);
}

std::uint32_t DeviceAnalysis::add_transfer(CopyKind kind, std::size_t process, bool selected) {
  // Copies to and from the host run on copy engines; the others may run on the SMs.
  const bool on_sms = kind == CopyKind::kUnknown || kind == CopyKind::kDeviceToDevice ||
                      kind == CopyKind::kPeerToPeer;
  return add_entry({.copy_kind = kind,
                    .role = {WorkKind::kTransfer, selected},
                    .evidence = {on_sms ? Geometry{} : Geometry{0, 0, 0, false}}},
                   process);
}

void DeviceAnalysis::add_work(std::uint32_t subject, Time start, Time end, Nest nest,
                              bool continues) {
  timeline_.add_work(start, end, subject, continues);
  if (Entry& entry = entries_[subject]; entry.role.selected) {
    entry.durations.add(end - start);
    if (nest != 0) {
      Sum& sum = in_ranges_[{nest, subject}];
      ++sum.count;
      add_to(sum.total_ns, end - start);
    }
  }
}

void DeviceAnalysis::add_sample(const Sample& sample) {
  std::array<double, kMostMetrics> by_index{};
  SampleValues values{sample.start, sample.end};
  sort_metrics(sample.metrics, tables_.metrics, sample_means_, [&](std::size_t index, double pct) {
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

void DeviceAnalysis::add_measurement(std::uint32_t subject, const Measurement& measurement) {
  Evidence& evidence = entries_[subject].evidence;
  ++evidence.measured_launches;
  sort_metrics(measurement.metrics, tables_.metrics, evidence.exact_means,
               [&](std::size_t index, double pct) {
                 evidence.exact.resize(std::max(evidence.exact.size(), index + 1));
                 evidence.exact[index].add(
                     pct, static_cast<double>(measurement.end - measurement.start));
               });
}

void DeviceAnalysis::add_notice(std::string code, std::string message, std::string fix) {
  tables_.report.notices.push_back({std::string(source::kCounters), std::move(code),
                                    std::move(message), std::move(fix), row_.id});
}

bool DeviceAnalysis::has_foreign_activity() const {
  return timeline_.mixer.totals().foreign_activity >
         kMostForeignShare * timeline_.mixer.totals().activity;
}

void DeviceAnalysis::solve() {
  const SampledTotals& totals = timeline_.mixer.totals();
  double coverage = std::min(totals.busy_ns / static_cast<double>(row_.busy_ns), 1.0);
  if (selection_.is_partial()) {
    Mean sampled;
    for (const Cell& cell : timeline_.mixer.cells()) {
      sampled.add(cell.sampled_ns / cell.total_ns,
                  entries_[cell.subject].role.selected ? cell.total_ns : 0);
    }
    coverage = sampled.value().value_or(0);
  }
  row_.sampled_pct = 100 * coverage;
  if (coverage < kNoteworthyCoverage) {
    add_notice("sample_gaps",
               "Samples cover " + whole_percent(coverage) +
                   " of the busy time; the rest is unknown, not idle.",
               "");
  }
  if (timeline_.mixer.overflowed()) {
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
    return;
  }
  std::vector<SubjectEstimate> estimates = estimate(timeline_.mixer, tables_.metrics.keys().size());
  for (std::size_t subject = 0; subject < estimates.size(); ++subject) {
    entries_[subject].evidence.sampled = std::move(estimates[subject]);
  }
}

// Busy time that no sample covers is taken to be like the rest, and the interval allows for
// anything.
std::optional<Value> DeviceAnalysis::sampled_value(std::size_t metric) const {
  const auto& [integral, covered] = timeline_.mixer.totals().metrics[metric];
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

void DeviceAnalysis::take_time() {
  DeviceTime time = timeline_.ledger.time();
  row_.span_ns = time.span_ns;
  row_.busy_ns = time.busy_ns;
  row_.idle_ns = time.span_ns - time.busy_ns;
  row_.paused_ns = time.paused_ns;
  row_.time = time.split;
  row_.gaps = time.gaps;
  row_.clocks = timeline_.clocks.finish(time.busy_ns);
  if (time.waited_for) {
    const Entry& entry = entries_[*time.waited_for];
    row_.gaps.waited_for = entry.shape != nullptr
                               ? short_name(demangle(std::string(entry.shape->name)))
                           : entry.copy_kind == CopyKind::kUnknown
                               ? "a memset"
                               : "a " + std::string(name_of(entry.copy_kind)) + " copy";
  }
  for (std::size_t owner = 0; owner < owners_.size(); ++owner) {
    WorkerTime& worker = time.owners[owner];
    worker.device = row_.id;
    row_.kernel_count += worker.kernel_count;
    if (owners_[owner] < tables_.report.processes.size() &&
        worker.busy_ns + worker.kernel_count > 0) {
      tables_.report.processes[owners_[owner]].gpus.push_back(worker);
    }
  }
}

void DeviceAnalysis::take_counters() {
  // The device's own samples say more than their sum by kernel, unless a selection cuts through
  // them.
  const bool by_kernel = selection_.is_partial();
  CounterMix of_kernels;
  CounterMix of_all_work;
  for (const Entry& entry : entries_) {
    const auto total_ns = static_cast<double>(entry.durations.total());
    if (entry.durations.count() > 0) {
      of_all_work.add({entry.evidence.geometry}, total_ns);
    }
    row_.stalled = row_.stalled || entry.evidence.measured_launches > 0;
    if (entry.shape != nullptr && entry.durations.count() > 0) {
      Evidence evidence = entry.evidence;
      evidence.sampled = by_kernel ? evidence.sampled : SubjectEstimate{};
      of_kernels.add(evidence, total_ns);
    }
  }
  row_.counters = of_kernels.counters(tables_.metrics.keys().size());
  row_.counters.means = values_of(by_kernel ? NamedMeans{} : sample_means_);
  const auto over_span = [&](std::optional<Value> value, const CounterMix& mix) {
    if (!value || row_.span_ns == 0) {
      return std::optional<Value>();
    }
    const auto span = static_cast<double>(row_.span_ns);
    value->pct =
        std::min(value->pct * mix.total_ns(), 100 * static_cast<double>(row_.busy_ns)) / span;
    value->error =
        value->error ? std::optional(*value->error * mix.total_ns() / span) : std::nullopt;
    return value;
  };
  for (std::size_t metric = 0; metric < row_.counters.values.size(); ++metric) {
    std::optional<Value>& value = row_.counters.values[metric];
    const std::optional<Value> ceiling = over_span(of_all_work.bound(metric), of_all_work);
    const std::optional<Value> sampled = sampled_value(metric);
    const bool kernels_say_more =
        by_kernel && (has_foreign_activity() ||
                      (sampled && value && value->source == Source::kSampled &&
                       over_span(value, of_kernels).value_or(Value{}).error < sampled->error));
    if (sampled && !kernels_say_more) {
      value = sampled;
      // A sample that reaches beyond the span can hold activity from outside it.
      if (ceiling && !has_foreign_activity()) {
        value->pct = std::min(value->pct, ceiling->pct);
      }
    } else if (value) {
      value = value->source == Source::kBound ? ceiling : over_span(value, of_kernels);
    }
  }
}

void DeviceAnalysis::take_kernels() {
  Headroom headroom;
  std::vector<std::pair<Entry*, Assessment>> kernels;
  for (Entry& entry : entries_) {
    const auto total_ns = static_cast<double>(entry.durations.total());
    if (entry.shape == nullptr) {
      headroom.add_transfer(entry.copy_kind, entry.evidence.geometry, total_ns);
    } else if (entry.durations.count() > 0) {
      kernels.emplace_back(&entry, assess(*entry.shape, entry.evidence, total_ns));
      if (entry.role.kind == WorkKind::kCompute) {
        headroom.add_kernel(entry.evidence, kernels.back().second, total_ns);
      }
    }
  }
  headroom.finish(row_, !has_foreign_activity());
  for (const auto& [entry, assessment] : kernels) {
    tables_.kernels.add(*entry->shape, std::move(entry->durations), entry->evidence,
                        headroom.share_of_device(assessment));
  }
  // In order, so that sums come out the same every time.
  for (const auto& [key, sum] :
       std::map<std::pair<Nest, std::uint32_t>, Sum>(in_ranges_.begin(), in_ranges_.end())) {
    const Entry& entry = entries_[key.second];
    tables_.ranges.add_work(key.first, entry.shape == nullptr ? nullptr : &entry.evidence,
                            sum.count, sum.total_ns);
  }
}

void DeviceAnalysis::finish() {
  if (std::exchange(finished_, true) || !selection_.has_device(row_.id)) {
    return;
  }
  timeline_.advance(std::numeric_limits<Time>::max());
  timeline_.mixer.finish();
  take_time();
  if (has_samples_ && row_.busy_ns > 0) {
    solve();
  }
  take_counters();
  take_kernels();
  if (row_.stalled) {
    add_notice(
        "exact_timing",
        "Measuring launches exactly stalls the program, so the GPU looks more idle than it is.",
        "Take busy and idle times from a sampled run.");
  }
  if (row_.busy_ns > 0 || (selection_.pids.empty() && selection_.ranks.empty())) {
    tables_.report.devices.push_back(row_);
  }
}

}  // namespace utilyze::analysis
