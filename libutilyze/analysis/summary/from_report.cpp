// A report in, its sums out.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/findings/rules.h"
#include "analysis/summary/sums.h"
#include "trace/vocabulary.h"

namespace utilyze::analysis {
namespace {

double real(std::uint64_t number) { return static_cast<double>(number); }

Mean weighted(std::optional<double> value, std::uint64_t weight) {
  return value ? Mean{*value * real(weight), real(weight)} : Mean{};
}

std::string key_of(const SourceLine& at) {
  return fmt::format("{}:{}:{}", at.file, at.line, at.function);
}

ByKey<LineShare> by_line(const std::vector<LineShare>& lines) {
  ByKey<LineShare> sums;
  for (const LineShare& line : lines) {
    fields::merge(sums[key_of(line.at)], line);
  }
  return sums;
}

ByKey<std::uint64_t> by_limit(std::optional<Bottleneck> limit, std::uint64_t nanoseconds) {
  return {{std::string(limit ? name_of(*limit) : ""), nanoseconds}};
}

CounterSet counter_sums(const Report& report, const Counters& counters, std::uint64_t nanoseconds) {
  const std::uint64_t weight = std::max<std::uint64_t>(nanoseconds, 1);
  CounterSet set{real(weight), {}, {}};
  for (const std::string& key : report.metrics) {
    if (const std::optional<Value> value = counters[key]) {
      CounterSums& sums = set.by_key[key];
      (value->source == Source::kBound ? sums.bound : sums.measured) = weighted(value->pct, weight);
      sums.error = value->error.value_or(0) * set.ns;
      sums.sampled_ns = value->source == Source::kSampled ? set.ns : 0;
    }
  }
  for (const auto& [name, mean] : counters.means) {
    set.means[name] = weighted(mean, weight);
  }
  return set;
}

TimingSums timing_sums(const Timing& timing, const Trimmed& trimmed) {
  TimingSums sums{timing.count, timing.total_ns,         timing.min_ns + 1, timing.max_ns,
                  {},           whole(trimmed.total_ns), trimmed.variance};
  sums.medians.add(timing.median_ns, real(timing.count));
  return sums;
}

LaunchSums launch_sums(const Report& report, const LaunchSummary& row) {
  const std::uint64_t total_ns = row.timing.total_ns;
  return {timing_sums(row.timing, row.trimmed),
          timing_sums(row.charged, row.charged_trimmed),
          counter_sums(report, row.counters, total_ns),
          row.measured_launches,
          row.inseparable ? total_ns : 0,
          row.pooled ? total_ns : 0,
          by_limit(row.bottleneck, total_ns),
          row.savings};
}

StallSums stall_sums(const Stalls& stalls) {
  StallSums sums;
  for (const auto& [reason, samples] : stalls.reasons) {
    sums.by_reason[reason] = samples;
  }
  for (const StallLine& line : stalls.lines) {
    sums.lines[key_of(line.at)] = {line.at, {{line.reason, line.samples}}};
  }
  return sums;
}

KernelSums kernel_sums(const Report& report, const KernelRow& kernel) {
  KernelSums sums{launch_sums(report, kernel),
                  {},
                  by_line(kernel.lines),
                  kernel.place,
                  stall_sums(kernel.stalls)};
  for (const ShapeRow& shape : kernel.shapes) {
    const Occupancy fits = shape.occupancy.value_or(Occupancy{});
    sums.shapes[fmt::format("{} {} {} {} {} {} {}", shape.grid.x, shape.grid.y, shape.grid.z,
                            shape.block.x, shape.block.y, shape.block.z,
                            plus_one(shape.shared_bytes))] = {
        launch_sums(report, shape),
        shape.grid,
        shape.block,
        plus_one(shape.registers),
        plus_one(shape.shared_bytes),
        fits.blocks_per_sm,
        std::string(shape.occupancy ? name_of(fits.limiter) : ""),
        fits.pct};
  }
  return sums;
}

ByKey<LineSums> line_sums(const Report& report, const std::vector<LineRow>& rows) {
  ByKey<LineSums> sums;
  for (const LineRow& row : rows) {
    sums[key_of(row.at)] = {row, counter_sums(report, row.counters, row.kernel_ns),
                            by_limit(row.bottleneck, row.kernel_ns)};
  }
  return sums;
}

LoopSums loop_sums(const LoopRow& loop, const DeviceRow& device) {
  const std::uint64_t timed = loop.timed_count;
  LoopSums sums;
  sums.kind = name_of(loop.kind);
  sums.source = name_of(loop.source);
  sums.marker = loop.marker;
  sums.main_ns = loop.is_main ? device.span_ns : 0;
  sums.count = loop.count;
  sums.warm_up_count = loop.warm_up_count;
  sums.timed_count = timed;
  sums.max_ns = loop.max_ns;
  sums.work_ns = whole(loop.work_pct / 100 * real(device.time.kernels_ns));
  std::vector<std::uint64_t> lengths;
  for (const Step& step : loop.steps) {
    if (step.state == StepState::kSteady || step.state == StepState::kSlow) {
      lengths.push_back(step.time.span_ns());
    }
  }
  lengths.resize(std::max<std::size_t>(lengths.size(), 1), loop.median_ns);
  for (const std::uint64_t length : lengths) {
    sums.lengths.add(length, real(timed) / real(lengths.size()));
  }
  sums.gpu_ns.add(loop.gpu_ns, real(timed));
  sums.kernel_counts.add(loop.kernel_count, real(timed));
  sums.prefills.add(loop.prefill_ns.value_or(0), loop.prefill_ns ? real(timed) : 0);
  sums.time = {loop.time.idle_ns * timed, loop.time.copies_only_ns * timed,
               loop.time.communication_only_ns * timed, loop.time.kernels_ns * timed};
  sums.sm_active_pct = weighted(loop.sm_active_pct, timed);
  sums.flops_pct = weighted(loop.flops_pct, timed);
  sums.energy_j = weighted(loop.energy_j, timed);
  return sums;
}

DeviceSums device_sums(const Report& report, const DeviceRow& device) {
  DeviceSums sums;
  sums.row = device;
  sums.counters = counter_sums(report, device.counters, device.span_ns);
  sums.sampled_pct = weighted(device.sampled_pct, device.busy_ns);
  sums.sm_count_plus_one = plus_one(device.sm_count);
  const TimeSplit& time = device.time;
  if (time.sms_at_work_ns) {
    sums.sms_at_work_pct = weighted(share(*time.sms_at_work_ns, time.kernels_ns), time.kernels_ns);
    sums.sms_ns_by_source[std::string(name_of(time.source))] = time.kernels_ns;
  }
  // Where nothing shows how fast the work could be, it needs all its time.
  const Ceiling ceiling = device.ceiling.value_or(Ceiling{device.busy_ns, 1, {}, {}});
  sums.least_ns = ceiling.least_ns;
  if (device.ceiling) {
    sums.least_ns_by_source[std::string(name_of(ceiling.source))] = ceiling.least_ns;
  }
  const Clocks clocks = device.clocks.value_or(Clocks{});
  const std::uint64_t busy_ns = device.busy_ns;
  sums.clocks = {weighted(clocks.sm_mhz, busy_ns),        weighted(clocks.memory_mhz, busy_ns),
                 weighted(clocks.power_w, busy_ns),       weighted(clocks.power_limit_w, busy_ns),
                 weighted(clocks.throttled_pct, busy_ns), {}};
  for (const std::string& reason : clocks.throttle_reasons) {
    sums.clocks.throttle_reasons[reason] = true;
  }
  sums.long_gap_lines = by_line(device.gaps.long_lines);
  sums.short_gap_lines = by_line(device.gaps.short_lines);
  const auto& [recorded, busy, paused] = device.work_times;
  sums.has_edge_pause =
      paused.end != 0 && (paused.start < recorded.start || paused.end > recorded.end);
  return sums;
}

void add_process_sums(const Report& report, const std::map<DeviceId, std::string>& keys,
                      JobSums& job) {
  const std::set<std::string> incomplete(report.incomplete_paths.begin(),
                                         report.incomplete_paths.end());
  for (const ProcessRow& process : report.processes) {
    ProcessSums sums{
        process, plus_one(process.rank), !process.has_pid, incomplete.contains(process.path), {}};
    for (const ProcessTime& time : process.gpus) {
      if (const auto key = keys.find(time.device); key != keys.end()) {
        sums.gpus[key->second] = time;
        std::uint64_t& rank = job.devices[key->second].rank_plus_one;
        rank = rank == 0 ? sums.rank_plus_one : rank;
      }
    }
    ProcessSums& sum = job.processes[fmt::format("{} {} {} {}", process.host, process.pid,
                                                 sums.rank_plus_one, process.job)];
    fields::merge(sum, sums);
    sum.row.path = process.path;
  }
}

void add_loop_sums(const Report& report, const std::map<DeviceId, std::string>& keys,
                   JobSums& job) {
  for (const LoopRow& loop : report.loops) {
    if (const DeviceRow* device = report.device(loop.device)) {
      ByKey<LoopSums>& loops = job.devices[keys.at(loop.device)].loops;
      std::string key(name_of(loop.kind));
      while (loops.contains(key)) {
        key += '+';
      }
      loops[key] = loop_sums(loop, *device);
    }
  }
}

void add_notice_sums(const Report& report, const std::map<DeviceId, std::string>& keys,
                     JobSums& job) {
  for (const NoticeRow& notice : report.notices) {
    const std::string device =
        notice.device && keys.contains(*notice.device) ? keys.at(*notice.device) : "";
    // Each part has figures of its own in the same words.
    std::string words = notice.message;
    std::erase_if(words, [](char letter) { return letter >= '0' && letter <= '9'; });
    job.notices[fmt::format("{} {} {} {}", device, notice.source, notice.code, words)] = {notice,
                                                                                          device};
  }
}

FindingSums finding_sums(const Report& report, const Finding& finding) {
  // Steps are numbered within a part, so the advice to select one would mislead.
  FindingSums sums{finding.cost_ns * gpus_at_work(report),
                   {finding.cost_ns,
                    finding.message,
                    std::string(finding.source ? name_of(*finding.source) : ""),
                    {},
                    finding.next_step.substr(0, finding.next_step.find(" --steps")),
                    {}}};
  for (const std::string& line : finding.evidence) {
    sums.words.evidence.emplace(sums.words.evidence.size(), line);
  }
  for (const SourceLine& at : finding.lines) {
    sums.words.lines.emplace(sums.words.lines.size(), at);
  }
  return sums;
}

}  // namespace

// Without a UUID, a GPU is known by the process that uses it.
std::map<DeviceId, std::string> device_keys(const Report& report) {
  std::map<DeviceId, std::string> users;
  for (const ProcessRow& process : report.processes) {
    for (std::size_t place = 0; const ProcessTime& time : process.gpus) {
      users.try_emplace(time.device, fmt::format("{} {} {}", process.host,
                                                 process.rank.value_or(process.pid), place++));
    }
  }
  std::map<DeviceId, std::string> keys;
  std::set<std::string> taken;
  for (const DeviceRow& device : report.devices) {
    users.try_emplace(device.id, fmt::format("{} GPU {}", device.host, device.id));
    std::string key = device.uuid.empty() ? users[device.id] : device.uuid;
    while (!taken.insert(key).second) {
      key += '+';
    }
    keys[device.id] = key;
  }
  return keys;
}

JobSums sums_of(const Report& report) {
  JobSums job;
  job.parts = 1;
  const std::map<DeviceId, std::string> keys = device_keys(report);
  for (const DeviceRow& device : report.devices) {
    job.devices[keys.at(device.id)] = device_sums(report, device);
  }
  add_process_sums(report, keys, job);
  add_loop_sums(report, keys, job);
  add_notice_sums(report, keys, job);
  for (const KernelRow& kernel : report.kernels) {
    job.kernels[kernel.mangled_name] = kernel_sums(report, kernel);
  }
  for (const DeviceFunction& function : report.device_functions) {
    job.device_functions[function.name] = stall_sums(function.stalls);
  }
  job.lines = line_sums(report, report.lines.lines);
  job.functions = line_sums(report, report.lines.functions);
  job.modules = line_sums(report, report.lines.modules);
  for (const TransferRow& row : report.transfers) {
    job.transfers[row.kind] = {row, row.bytes.value_or(0), !row.bytes};
  }
  for (const LossRow& row : report.losses) {
    job.losses[row.kind] = {row.count.value_or(0), !row.count};
  }
  for (const Finding& finding : report.findings) {
    if (std::ranges::find(kStoredFindings, finding.id) != kStoredFindings.end()) {
      job.findings[finding.id] = finding_sums(report, finding);
    }
  }
  for (const std::string& key : report.metrics) {
    job.metrics[key] = true;
  }
  job.course = report.course;
  job.world_size = report.missing_ranks.empty() ? 0 : report.missing_ranks.back() + 1;
  job.is_incomplete = !report.complete;
  job.has_stacks = report.lines.recorded;
  job.has_stalls = report.has_stalls;
  job.lacks_copies = !report.copies_recorded;
  return job;
}

}  // namespace utilyze::analysis
