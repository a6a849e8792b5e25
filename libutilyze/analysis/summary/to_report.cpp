// Sums in, a report out. They may come from a file, so nothing is taken to be consistent.
#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "analysis/conclusions.h"
#include "analysis/counters/device_counters.h"
#include "analysis/counters/metric_table.h"
#include "analysis/findings/rules.h"
#include "analysis/report_builder.h"
#include "analysis/stream/device_numbers.h"
#include "analysis/summary/sums.h"
#include "report/demangle.h"
#include "report/distinct_names.h"
#include "report/vendor.h"
#include "trace/vocabulary.h"

namespace utilyze::analysis {
namespace {

/// In points. A counter with a wider interval says nothing.
constexpr double kMaxSummedError = 25;
constexpr double kMinMeasuredPart = 0.9;
constexpr double kMinStoredFindingPct = 1;
constexpr std::size_t kListedShares = 5;
/// Segments are ragged at their edges, so they may overlap by this share of their time.
constexpr double kMaxOverlapPct = 5;

using DeviceIds = std::map<std::string, DeviceId, std::less<>>;

template <class Enum>
std::optional<Enum> enum_named(std::string_view name) {
  const auto names = enum_names(Enum{});
  const auto* found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt
                              : std::optional(static_cast<Enum>(found - names.begin()));
}

std::optional<Bottleneck> main_limit(const ByKey<std::uint64_t>& ns_by_limit) {
  const auto longest =
      std::ranges::max_element(ns_by_limit, {}, [](const auto& entry) { return entry.second; });
  return longest == ns_by_limit.end() ? std::nullopt : enum_named<Bottleneck>(longest->first);
}

/// A sum is measured only if nearly all of it is.
Source main_source(const ByKey<std::uint64_t>& ns_by_source, std::uint64_t all_ns) {
  const auto ns_of = [&](Source source) {
    const auto found = ns_by_source.find(name_of(source));
    return found == ns_by_source.end() ? 0 : static_cast<double>(found->second);
  };
  const double exact = ns_of(Source::kExact);
  const double sampled = ns_of(Source::kSampled);
  if (exact + sampled < kMinMeasuredPart * static_cast<double>(all_ns)) {
    return Source::kBound;
  }
  return exact > sampled ? Source::kExact : Source::kSampled;
}

// The time that was not measured could have any value, which widens the interval.
std::optional<Value> value_from(const CounterSums& sums, double all_ns) {
  if (const std::optional<double> mean = sums.measured.value(); mean && all_ns > 0) {
    const double pct = std::min(*mean, 100.0);
    const double unmeasured = std::max(1 - sums.measured.weight / all_ns, 0.0);
    if (sums.sampled_ns == 0 && unmeasured < 0.01) {
      return Value{pct, Source::kExact};
    }
    if (const double error = sums.error / all_ns + unmeasured * std::max(pct, 100 - pct);
        error <= kMaxSummedError) {
      return Value{pct, Source::kSampled, error};
    }
  }
  if (sums.bound.weight == 0 || all_ns == 0) {
    return std::nullopt;
  }
  const double unknown_ns = std::max(all_ns - sums.measured.weight - sums.bound.weight, 0.0);
  return Value{
      std::min((sums.bound.sum + sums.measured.sum + sums.error + 100 * unknown_ns) / all_ns,
               100.0),
      Source::kBound};
}

/// `part` is the share of the row's time that the sums are of. The GPU was idle for the rest.
Counters counters_from(const Report& report, const CounterSet& set, double part = 1) {
  Counters counters;
  for (const std::string& key : report.metrics) {
    const auto sums = set.by_key.find(key);
    if (auto value = sums == set.by_key.end() ? std::nullopt : value_from(sums->second, set.ns)) {
      value->pct = std::min(value->pct * part, 100.0);
      counters.set(key, value);
    }
  }
  for (const auto& [name, mean] : set.means) {
    if (mean.weight > 0 && counters.means.size() < kMaxMetrics) {
      counters.means[name] = mean.sum / mean.weight;
    }
  }
  return counters;
}

std::vector<LineShare> largest_shares(const ByKey<LineShare>& sums) {
  std::vector<LineShare> lines;
  for (const auto& [key, line] : sums) {
    lines.push_back(line);
  }
  std::ranges::stable_sort(lines, std::greater(), &LineShare::amount);
  lines.resize(std::min(lines.size(), kListedShares));
  return lines;
}

Timing timing_from(const TimingSums& sums) {
  const std::uint64_t max_ns = std::min(sums.max_ns, sums.total_ns);
  const std::uint64_t min_ns = std::min(sums.min_ns_plus_one - 1, max_ns);
  return {sums.count, sums.total_ns, min_ns, max_ns,
          std::clamp(sums.medians.quantile(0.5), min_ns, max_ns)};
}

LaunchSummary launches_from(const Report& report, const LaunchSums& sums) {
  return {timing_from(sums.timing),
          counters_from(report, sums.counters),
          sums.measured_launches,
          sums.inseparable_ns > sums.timing.total_ns / 2,
          sums.pooled_ns > sums.timing.total_ns / 2,
          {static_cast<double>(sums.timing.trimmed_ns), sums.timing.variance},
          timing_from(sums.charged),
          {static_cast<double>(sums.charged.trimmed_ns), sums.charged.variance},
          main_limit(sums.ns_by_limit),
          sums.savings};
}

Stalls stalls_from(const StallSums& sums) {
  StallCounts counts{sums.by_reason};
  for (const auto& [key, line] : sums.lines) {
    counts.by_line[line.at] = line.samples;
  }
  return counts.ranked();
}

template <class Row>
void sort_by_charged_time(std::vector<Row>& rows) {
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Row& row) { return row.charged.total_ns; });
}

KernelRow kernel_from(const Report& report, const std::string& name, const KernelSums& sums) {
  KernelRow kernel{
      launches_from(report, sums.launches), demangle(name),          name, {}, {}, sums.place,
      largest_shares(sums.lines),           stalls_from(sums.stalls)};
  for (const auto& [key, shape] : sums.shapes) {
    ShapeRow& row = kernel.shapes.emplace_back(
        ShapeRow{launches_from(report, shape.launches), shape.grid, shape.block,
                 minus_one(shape.registers_plus_one), minus_one(shape.shared_bytes_plus_one)});
    if (const auto limiter = enum_named<OccupancyLimiter>(shape.limiter)) {
      row.occupancy = {shape.blocks_per_sm, *limiter, std::min(shape.occupancy_pct, 100.0)};
    }
  }
  if (kernel.shapes.empty()) {
    kernel.savings = {};  // A finding points at a shape.
  }
  sort_by_charged_time(kernel.shapes);
  return kernel;
}

void restore_kernels(const JobSums& job, Report& report) {
  std::vector<std::string> names;
  for (const auto& [name, sums] : job.kernels) {
    const KernelRow& kernel = report.kernels.emplace_back(kernel_from(report, name, sums));
    names.push_back(kernel.name);
    add_to(report.kernel_ns, kernel.charged.total_ns);
  }
  for (std::size_t index = 0; std::string& name : distinct_short_names(names)) {
    report.kernels[index++].short_name = std::move(name);
  }
  std::ranges::stable_sort(report.kernels, {}, &KernelRow::place);
  for (std::uint64_t place = 0; KernelRow& kernel : report.kernels) {
    kernel.place = ++place;
  }
  sort_by_charged_time(report.kernels);
  for (const auto& [name, sums] : job.device_functions) {
    report.device_functions.push_back({name, stalls_from(sums)});
  }
  rank_stalls({}, report);
}

std::vector<LineRow> lines_from(const Report& report, const ByKey<LineSums>& sums) {
  std::vector<LineRow> rows;
  for (const auto& [key, line] : sums) {
    LineRow& row = rows.emplace_back(line.row);
    row.startup_idle_ns = std::min(row.startup_idle_ns, row.idle_ns);
    row.counters = counters_from(report, line.counters);
    row.bottleneck = main_limit(line.ns_by_limit);
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const LineRow& row) { return row.gpu_ns() + row.steady_idle_ns(); });
  return rows;
}

void restore_lines(const JobSums& job, Report& report) {
  Lines& lines = report.lines;
  lines.recorded = job.has_stacks;
  lines.lines = lines_from(report, job.lines);
  lines.functions = lines_from(report, job.functions);
  lines.modules = lines_from(report, job.modules);
  std::vector<std::string> files;
  files.reserve(lines.short_files.size() + lines.modules.size());
  for (const auto& [file, end] : lines.short_files) {
    files.push_back(file);
  }
  for (const LineRow& row : lines.modules) {
    files.push_back(row.at.file);
  }
  lines.short_files = shortest_distinct_ends(files);
}

/// Fits the sums of a GPU's parts into the time from its first work to its last. What lies between
/// two parts was idle if `is_seamless`. Returns whether the parts overlap.
bool fit_times(DeviceRow& row, bool is_seamless) {
  const std::uint64_t extent_ns = row.work_times.recorded.ns();
  const bool overlaps = share(row.span_ns, extent_ns) > 100 + kMaxOverlapPct;
  row.span_ns = std::min(row.span_ns, extent_ns);
  const std::uint64_t rest_ns = extent_ns - row.span_ns;
  const std::uint64_t seams_ns = is_seamless ? rest_ns - std::min(row.paused_ns, rest_ns) : 0;
  row.paused_ns = rest_ns - seams_ns;
  row.span_ns += seams_ns;
  row.busy_ns = std::min(row.busy_ns, row.span_ns);
  row.idle_ns = row.span_ns - row.busy_ns;

  TimeSplit& time = row.time;
  time.kernels_ns = std::min(time.kernels_ns, row.busy_ns);
  time.communication_only_ns = std::min(time.communication_only_ns, row.busy_ns - time.kernels_ns);
  time.copies_only_ns = row.busy_ns - time.kernels_ns - time.communication_only_ns;
  time.loading_ns = std::min(time.loading_ns, time.copies_only_ns);
  time.startup_idle_ns = std::min(time.startup_idle_ns, row.idle_ns);
  time.idle_before_steady_ns = std::min(time.idle_before_steady_ns, row.idle_ns);
  Gaps& gaps = row.gaps;
  add_to(gaps.long_ns, seams_ns);
  gaps.long_ns = std::min(gaps.long_ns, row.idle_ns);
  gaps.avoidable_short_ns = std::min(gaps.avoidable_short_ns, row.idle_ns);
  gaps.in_slow_steps_ns = std::min(gaps.in_slow_steps_ns, gaps.long_ns);
  gaps.in_slow_steps_count = std::min(gaps.in_slow_steps_count, gaps.long_count);
  return overlaps;
}

std::optional<Ceiling> ceiling_from(const DeviceSums& sums, const DeviceRow& row) {
  const std::uint64_t least_ns = std::min(sums.least_ns, row.busy_ns);
  if (least_ns == 0 || sums.least_ns_by_source.empty()) {
    return std::nullopt;
  }
  const auto at_best = [&](const std::optional<Value>& now) {
    return now ? std::optional(std::min(now->pct * share(row.span_ns, least_ns) / 100, 100.0))
               : std::nullopt;
  };
  return Ceiling{least_ns, share(row.stalled ? row.busy_ns : row.steady_span_ns(), least_ns) / 100,
                 at_best(row.counters.compute_sol()), at_best(row.counters.memory_sol()),
                 main_source(sums.least_ns_by_source, sums.least_ns)};
}

std::optional<Clocks> clocks_from(const ClockSums& sums) {
  Clocks clocks{sums.sm_mhz.value(),        sums.memory_mhz.value(),    sums.power_w.value(),
                sums.power_limit_w.value(), sums.throttled_pct.value(), {}};
  for (const auto& [reason, holds] : sums.throttle_reasons) {
    clocks.throttle_reasons.push_back(reason);
  }
  return clocks.sm_mhz || clocks.power_w ? std::optional(clocks) : std::nullopt;
}

void restore_device(const DeviceSums& sums, DeviceId id, Report& report) {
  DeviceRow& row = report.devices.emplace_back(sums.row);
  row.id = id;
  const bool overlaps = fit_times(row, !report.recording.is_excerpt && !sums.has_edge_pause);
  if (overlaps) {
    report.notices.push_back(
        {std::string(source::kSelection), "summarised_apart",
         "Processes that share this GPU were summarised apart, so its busy time is only an upper "
         "bound, and its own counters are unknown.",
         "Summarise the traces of one GPU together.", id});
  } else {
    row.counters = counters_from(report, sums.counters, share(sums.row.span_ns, row.span_ns) / 100);
  }
  // A part without samples counts as not sampled.
  if (sums.sampled_pct.weight > 0) {
    row.sampled_pct = std::min(share(sums.sampled_pct.sum, sums.row.busy_ns) / 100, 100.0);
    if (std::optional<NoticeRow> gaps = coverage_notice(*row.sampled_pct / 100)) {
      report.notices.emplace_back(std::move(*gaps)).device = id;
    }
  }
  row.sm_count = minus_one(sums.sm_count_plus_one);
  TimeSplit& time = row.time;
  if (const Mean& at_work = sums.sms_at_work_pct; at_work.weight > 0) {
    const double unknown_ns = std::max(static_cast<double>(time.kernels_ns) - at_work.weight, 0.0);
    time.source = main_source(sums.sms_ns_by_source, time.kernels_ns);
    time.sms_at_work_ns = std::min(whole(at_work.sum / 100 + unknown_ns), time.kernels_ns);
  }
  row.ceiling = ceiling_from(sums, row);
  row.clocks = clocks_from(sums.clocks);
  row.gaps.long_lines = largest_shares(sums.long_gap_lines);
  row.gaps.short_lines = largest_shares(sums.short_gap_lines);
}

LoopRow loop_from(const LoopSums& sums, const DeviceRow& device) {
  const std::uint64_t timed = sums.timed_count;
  return {.device = device.id,
          .kind = enum_named<LoopKind>(sums.kind).value_or(LoopKind::kStep),
          .source = enum_named<StepSource>(sums.source).value_or(StepSource::kKernels),
          .marker = sums.marker,
          .count = sums.count,
          .warm_up_count = sums.warm_up_count,
          .timed_count = timed,
          .work_pct = std::min(share(sums.work_ns, device.time.kernels_ns), 100.0),
          .median_ns = sums.lengths.quantile(0.5),
          .p95_ns = sums.lengths.quantile(0.95),
          .max_ns = std::max(sums.max_ns, sums.lengths.quantile(0.95)),
          .spread_ns = sums.lengths.spread(),
          .gpu_ns = sums.gpu_ns.quantile(0.5),
          .kernel_count = sums.kernel_counts.quantile(0.5),
          .time = {sums.time.idle_ns / timed, sums.time.copies_only_ns / timed,
                   sums.time.communication_only_ns / timed, sums.time.kernels_ns / timed},
          .sm_active_pct = sums.sm_active_pct.value(),
          .flops_pct = sums.flops_pct.value(),
          .energy_j = sums.energy_j.value(),
          .prefill_ns = sums.prefills.bins.empty() ? std::nullopt
                                                   : std::optional(sums.prefills.quantile(0.5))};
}

void restore_loops(const DeviceSums& sums, std::vector<LoopRow>& kept, Report& report) {
  std::vector<const LoopSums*> loops;
  for (const auto& [key, loop] : sums.loops) {
    if (loop.timed_count > 0) {
      loops.push_back(&loop);
    }
  }
  std::ranges::stable_sort(loops, std::greater(), [](const LoopSums* loop) {
    return std::pair(loop->main_ns, loop->work_ns);
  });
  for (const LoopSums* loop : loops) {
    LoopRow& row = report.loops.emplace_back(loop_from(*loop, report.devices.back()));
    row.is_main = loop == loops.front();
    const auto with_steps = std::ranges::find_if(kept, [&](const LoopRow& other) {
      return other.device == row.device && other.kind == row.kind && !other.steps.empty();
    });
    if (with_steps != kept.end()) {
      row.steps = std::exchange(with_steps->steps, {});
    }
  }
}

/// The GPUs that still have records keep their numbers, by which those records are read.
DeviceIds number_devices(const JobSums& job, const Report& kept) {
  DeviceIds ids;
  DeviceNumbers numbers;
  for (const auto& [id, key] : device_keys(kept)) {
    ids[key] = id;
    numbers.reserve(id);
  }
  std::multimap<std::tuple<std::uint64_t, std::string_view, DeviceId>, std::string_view> in_order;
  for (const auto& [key, device] : job.devices) {
    if (!ids.contains(key)) {
      in_order.emplace(
          std::tuple(device.rank_plus_one, std::string_view(device.row.host), device.row.id), key);
    }
  }
  // Numbers that are wanted in turn are taken in turn, however many ranks want the same.
  std::map<DeviceId, DeviceId> next_free;
  for (const auto& [order, key] : in_order) {
    DeviceId& next = next_free.try_emplace(std::get<2>(order), std::get<2>(order)).first->second;
    ids[std::string(key)] = next = numbers.take(next);
  }
  return ids;
}

void restore_processes(const JobSums& job, const DeviceIds& ids, Report& report) {
  for (const auto& [key, sums] : job.processes) {
    ProcessRow& row = report.processes.emplace_back(process_of(sums));
    for (const auto& [device, time] : sums.gpus) {
      if (const auto id = ids.find(device); id != ids.end()) {
        row.gpus.emplace_back(time).device = id->second;
      }
    }
    std::ranges::sort(row.gpus, {}, &ProcessTime::device);
    if (sums.is_incomplete) {
      report.incomplete_paths.push_back(row.path);
    }
    report.recording.is_excerpt = report.recording.is_excerpt || row.bursts.count > 0;
  }
  std::ranges::stable_sort(report.processes, {}, &ProcessRow::rank);
  report.missing_ranks = missing_ranks(report.processes, job.world_size);
}

void restore_small_tables(const JobSums& job, const DeviceIds& ids, Report& report) {
  for (const auto& [kind, sums] : job.transfers) {
    TransferRow& row = report.transfers.emplace_back(sums.row);
    row.kind = kind;
    row.copy_kind = enum_named<CopyKind>(kind);
    row.bytes = sums.lacks_bytes ? std::nullopt : std::optional(sums.bytes);
  }
  std::ranges::stable_sort(report.transfers, std::greater(), &TransferRow::total_ns);
  for (const auto& [kind, sums] : job.losses) {
    report.losses.push_back({kind, sums.lacks_count ? std::nullopt : std::optional(sums.count)});
  }
  for (const auto& [key, sums] : job.notices) {
    const auto id = ids.find(sums.device);
    // A part's coverage is not the job's, which restore_device() has noted.
    if (report.notices.size() < kMaxNotices && sums.row.code != kSampleGaps) {
      report.notices.emplace_back(sums.row).device =
          id == ids.end() ? std::nullopt : std::optional(id->second);
    }
  }
}

void restore_findings(const JobSums& job, Report& report) {
  std::erase_if(report.findings, [](const Finding& finding) {
    return std::ranges::find(kStoredFindings, finding.id) != kStoredFindings.end();
  });
  for (const auto& [id, sums] : job.findings) {
    const FindingWords& words = sums.words;
    Finding finding{.id = id,
                    .message = words.message,
                    .cost_ns = sums.cost_ns / gpus_at_work(report),
                    .source = enum_named<Source>(words.source),
                    .next_step = words.next_step};
    finding.share_pct = share_of_span(report, finding.cost_ns);
    if (job.parts > 1) {
      finding.evidence.emplace_back(
          "the cost is that of the whole job; the counts are from the part where it was highest");
    }
    for (const auto& [place, line] : words.evidence) {
      finding.evidence.push_back(line);
    }
    for (const auto& [place, at] : words.lines) {
      finding.lines.push_back(at);
    }
    std::erase_if(report.unchecked, [&](const Unchecked& row) { return row.id == finding.id; });
    if (finding.share_pct >= kMinStoredFindingPct) {
      const auto cheaper = std::ranges::find_if(report.findings, [&](const Finding& other) {
        return other.cost_ns < finding.cost_ns || other.id == "unexplained";
      });
      report.findings.insert(cheaper, std::move(finding));
    }
  }
}

}  // namespace

ProcessRow process_of(const ProcessSums& sums) {
  ProcessRow row = sums.row;
  row.gpus.clear();
  row.rank = minus_one(sums.rank_plus_one);
  row.has_pid = !sums.lacks_pid;
  return row;
}

Report report_of(const JobSums& sums, Report kept, bool has_gaps) {
  Report report;
  report.complete = !sums.is_incomplete;
  report.copies_recorded = !sums.lacks_copies;
  report.has_stalls = sums.has_stalls;
  report.course = sums.course;
  report.recording = {
      .is_excerpt = has_gaps,
      .has_summary = true,
      .kept_from = kept.first_work == 0 ? std::nullopt : std::optional(kept.first_work)};
  MetricTable metrics;
  for (const auto& [key, is_recorded] : sums.metrics) {
    metrics.number_of(key);
  }
  report.metrics = metrics.keys();

  const DeviceIds ids = number_devices(sums, kept);
  restore_processes(sums, ids, report);
  restore_small_tables(sums, ids, report);
  Extent work;
  for (const auto& [key, device] : sums.devices) {
    restore_device(device, ids.at(key), report);
    restore_loops(device, kept.loops, report);
    work.add(device.row.work_times.recorded);
  }
  std::ranges::sort(report.devices, {}, &DeviceRow::id);
  std::ranges::stable_sort(report.loops, {}, &LoopRow::device);
  report.first_work = work.start;
  report.amd_only =
      !report.devices.empty() && std::ranges::all_of(report.devices, is_amd_gpu, &DeviceRow::name);
  restore_kernels(sums, report);

  report.lines.frames = std::move(kept.lines.frames);
  report.lines.short_files = std::move(kept.lines.short_files);
  restore_lines(sums, report);
  report.ranges = std::move(kept.ranges);
  report.unified_memory = std::move(kept.unified_memory);
  if (kept.device_ids.empty()) {
    report.unified_memory.recorded = report.unified_memory.faults_recorded = false;
  }
  report.device_ids = std::move(kept.device_ids);
  draw_conclusions(report);
  restore_findings(sums, report);
  return report;
}

}  // namespace utilyze::analysis
