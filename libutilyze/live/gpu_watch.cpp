#include "live/gpu_watch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "base/error_codes.h"
#include "live/trace_source.h"
#include "trace/vocabulary.h"

namespace utilyze::live {
namespace {

/// Asking NVML by process costs as much CPU time as all the other calls together, and the driver
/// samples only about once a second.
constexpr Time kByPidPeriod = 2 * kSecond;

Status mig_failure() {
  return Status::error("the GPU is split by MIG, recording instances are not read");
}

Result<Readings> counters_of(const Result<nvml::GpmValues>& gpm) {
  UTILYZE_TRY(gpm.status());
  UTILYZE_TRY(gpm->sm.status());
  Readings readings;
  readings[kSmActive] = gpm->sm;
  readings[kWarpsActive] = gpm->occupancy;
  readings[kTensorActive] = gpm->tensor;
  readings[kComputeSol] = gpm->busiest_pipe;
  readings[kDramActive] = readings[kMemorySol] = gpm->dram;
  return readings;
}

/// NVML leaves idle processes out, so absence means 0, but only if its pids are those of the list.
Reading busy_of(std::uint32_t pid, const Result<BusyByPid>& by_pid, const nvml::Processes& listed,
                const Reading& device_busy) {
  if (device_busy.value == 0.0) {
    return 0.0;
  }
  if (!by_pid.ok()) {
    return by_pid.status();
  }
  if (const auto found = by_pid->find(pid); found != by_pid->end()) {
    return found->second;
  }
  const bool all_listed = !by_pid->empty() && std::ranges::all_of(*by_pid, [&](const auto& entry) {
    return listed.contains(entry.first);
  });
  return all_listed ? Reading(0.0) : Status::error("NVML has no recent sample of the process");
}

void add_kernels(std::uint32_t pid, const std::vector<RecentKernel>& kernels, GpuRow& row) {
  bool measured = false;
  for (const RecentKernel& kernel : kernels) {
    row.kernels.push_back(kernel);
    row.kernels.back().pid = pid;
    const auto& sm = kernel.counters[metric::kSmActive];
    measured = measured || (sm && sm->source != Source::kBound);
  }
  if (!kernels.empty() && !measured && row.shared != true) {
    row.notes.push_back(fmt::format(
        "The recording of pid {} has no counters that are known to be its kernels' alone.", pid));
  }
}

void note_losses(std::uint32_t pid, const TraceTail& trace, GpuRow& row) {
  if (const std::set<std::string> kinds = trace.work_losses(); !kinds.empty()) {
    row.notes.push_back(fmt::format(
        "The recording of pid {} has dropped records ({}), so its kernels' times may be too low.",
        pid, fmt::join(kinds, ", ")));
  }
}

}  // namespace

bool allows(const WatchOptions& options, CounterSource source) {
  return options.sources.empty() ||
         std::ranges::find(options.sources, source) != options.sources.end();
}

GpuWatch::GpuWatch(const nvml::Gpu& gpu, const WatchOptions& options, ProcessTable& table,
                   PmSource& pm)
    : gpu_(gpu),
      options_(options),
      interval_(static_cast<Time>(options.interval_s * kSecond)),
      table_(table),
      pm_(pm),
      gpm_(gpu) {}

bool GpuWatch::selects(const Identity& identity) const {
  return (!options_.mine || identity.uid == getuid()) &&
         (options_.job.empty() || identity.owner.job == options_.job);
}

void GpuWatch::read_plain(const Result<nvml::GpmValues>& gpm, GpuRow& row) {
  Readings& readings = row.readings;
  const Result<nvml::Memory> memory = gpu_.memory();
  readings[kMemoryUsed] = memory.ok() ? Reading(memory->used_bytes) : memory.status();
  readings[kMemoryTotal] = memory.ok() ? Reading(memory->total_bytes) : memory.status();
  readings[kBusy] = gpu_.busy();
  readings[kPower] = gpu_.watts();
  readings[kPowerLimit] = gpu_.watts_limit();
  readings[kTemperature] = gpu_.celsius();
  readings[kSmClock] = gpu_.sm_hertz();
  if (gpm.ok()) {
    readings[kPcieTx] = gpm->pcie_sent;
    readings[kPcieRx] = gpm->pcie_received;
    readings[kNvlinkTx] = gpm->nvlink_sent;
    readings[kNvlinkRx] = gpm->nvlink_received;
  } else {
    readings[kPcieTx] = gpu_.pcie_rate(true);
    readings[kPcieRx] = gpu_.pcie_rate(false);
    readings[kNvlinkTx] = nvlink_sent_.read(gpu_.nvlink_bytes(true));
    readings[kNvlinkRx] = nvlink_received_.read(gpu_.nvlink_bytes(false));
  }
}

Result<Readings> GpuWatch::counters_from(CounterSource source, const Result<nvml::GpmValues>& gpm,
                                         const Present& present, Time now) {
  if (source == CounterSource::kGpm) {
    return counters_of(gpm);
  }
  if (source == CounterSource::kPm) {
    return pm_.read(gpu_);
  }
  Result<Readings> counters = Status::error("no readable trace is being recorded");
  for (const auto& [pid, process] : present) {
    const auto device = process->trace ? process->trace->device(gpu_.uuid) : std::nullopt;
    if (device && !counters.ok()) {
      counters = recent_counters(*process->trace, device->id, std::min(interval_, kMaxWindow), now);
    }
  }
  return counters;
}

void GpuWatch::read_counters(const Result<nvml::GpmValues>& gpm, const Present& present, Time now,
                             GpuRow& row) {
  const auto counters = std::span(row.readings).subspan(kSmActive, kMemorySol - kSmActive + 1);
  std::vector<std::string> reasons;
  bool asked_pm = false;
  for (const CounterSource source :
       {CounterSource::kTrace, CounterSource::kGpm, CounterSource::kPm}) {
    if (!allows(options_, source)) {
      continue;
    }
    asked_pm = source == CounterSource::kPm;
    const Result<Readings> found = counters_from(source, gpm, present, now);
    if (found.ok()) {
      row.source = source;
      std::copy_n(&(*found)[kSmActive], counters.size(), counters.begin());
      break;
    }
    reasons.push_back(fmt::format("{}: {}", name_of(source), found.status().message()));
    if (source == CounterSource::kGpm && found.status().is(kNotReadyYet)) {
      break;  // GPM will have values next time, so the sampler is left free.
    }
  }
  if (!asked_pm) {
    pm_.release(gpu_);
  }
  if (row.source == CounterSource::kNvml) {
    std::ranges::fill(counters,
                      Status::error(reasons.empty() ? "plain NVML has no counters"
                                                    : fmt::format("{}", fmt::join(reasons, "; "))));
  }
}

void GpuWatch::list_processes(const nvml::Processes& listed, const Present& present, Time now,
                              GpuRow& row) {
  for (const auto& [pid, bytes] : listed) {
    KnownProcess& process = *present.at(pid);
    if (!selects(process.identity)) {
      continue;
    }
    row.processes.push_back(
        {pid, process.identity,
         bytes ? Reading(*bytes) : Status::error("the driver does not count it by process"),
         busy_of(pid, by_pid_, listed, row.readings[kBusy]),
         process.trace ? process.trace->path() : ""});
    if (process.trace) {
      list_work(pid, process, now, row);
      note_losses(pid, *process.trace, row);
    } else if (process.recording) {
      row.notes.push_back(fmt::format("Pid {} is recording, but {}.", pid, process.no_trace));
    }
  }
  std::ranges::stable_sort(row.kernels, std::greater(), &RecentKernel::time_pct);
  row.kernels.resize(std::min(row.kernels.size(), options_.kernels));
}

void GpuWatch::list_work(std::uint32_t pid, KnownProcess& process, Time now, GpuRow& row) const {
  // A recording on a MIG instance knows the instance's UUID, and not the GPU's.
  const std::vector<std::string> uuids = gpu_.all_uuids();
  const auto uuid = std::ranges::find_if(
      uuids, [&](const std::string& known) { return process.trace->device(known).has_value(); });
  if (uuid == uuids.end()) {
    return;
  }
  RecentWork& work = process.work[*uuid];
  work.update(*process.trace, *process.trace->device(*uuid),
              {now, interval_, shared_until_, options_.kernels != 0});
  if (!work.window()) {
    return;
  }
  for (const RecentLoop& loop : work.loops()) {
    row.loops.push_back(loop);
    row.loops.back().pid = pid;
  }
  // On a busy GPU, old rows mean that the trace lags. On an idle GPU, those kernels have ended.
  const bool have_ended = !work.window()->is_burst && row.readings[kBusy].value == 0.0 &&
                          work.window()->age(now) > 2 * kMinWindow;
  if (!have_ended && options_.kernels != 0) {
    add_kernels(pid, work.kernels(), row);
  }
  if (work.window()->is_burst) {
    row.notes.push_back(fmt::format("Pid {} records in bursts. {}", pid,
                                    work.kernels().empty()
                                        ? "The last one had no kernel on this GPU."
                                        : "Its steps and kernels are those of the last one."));
  }
  if (work.lacks_names()) {
    row.notes.push_back(fmt::format(
        "The trace of pid {} is still being searched for kernels' names, which its steps need.",
        pid));
  } else if (work.loops().empty() && !have_ended && !work.kernels().empty()) {
    row.notes.push_back(fmt::format("The recent kernels of pid {} show no steps to time.", pid));
  }
}

std::optional<GpuRow> GpuWatch::read(Time now) {
  const bool split = gpu_.is_split_by_mig();
  const Result<nvml::GpmValues> gpm =
      !split && allows(options_, CounterSource::kGpm) ? gpm_.read() : Status::error("not asked");
  const Result<nvml::Processes> listed = gpu_.processes();
  const nvml::Processes processes = listed.ok() ? *listed : nvml::Processes();
  Present present;
  std::vector<Owner> owners;
  bool selected = !options_.selects_processes();
  for (const auto& [pid, bytes] : processes) {
    const KnownProcess* process = present[pid] = &table_.look_up(pid, now);
    owners.push_back(process->identity.owner);
    selected = selected || selects(process->identity);
  }
  if (!selected) {
    pm_.release(gpu_);
    return std::nullopt;
  }

  GpuRow row{.index = gpu_.index, .uuid = gpu_.uuid, .name = gpu_.name};
  read_plain(gpm, row);
  // Readings come a little early or late, which must not cost a whole interval.
  if (!processes.empty() && now + interval_ / 2 - by_pid_at_ >= kByPidPeriod) {
    by_pid_ = gpu_.busy_by_pid(now - std::max(interval_, kByPidPeriod));
    by_pid_at_ = now;
  }
  judge_sharing(listed, owners, by_pid_, split, row);
  if (row.shared != false) {
    shared_until_ = now + interval_;
  }
  if (split) {
    std::fill(&row.readings[kBusy], &row.readings[kMemorySol + 1], mig_failure());
  } else {
    read_counters(gpm, present, now, row);
  }
  list_processes(processes, present, now, row);
  return row;
}

}  // namespace utilyze::live
