#include "analysis/report_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "analysis/conclusions.h"
#include "analysis/limits/times_only.h"
#include "base/arithmetic.h"
#include "report/demangle.h"
#include "report/vendor.h"
#include "trace/vocabulary.h"

namespace utilyze::analysis {
namespace {

constexpr std::uint32_t kMaxRanks = 1U << 20U;
constexpr std::size_t kSuggestedRanges = 8;
constexpr std::size_t kMaxDevicesWithSteps = 16;

/// The report still has all its processes and range names.
std::string why_empty(const Report& report, const Selection& selection) {
  const auto selected = [&](const ProcessRow& row) {
    return selection.has_process(row.pid, row.rank);
  };
  if (!report.processes.empty() && std::ranges::none_of(report.processes, selected)) {
    return "no process has that pid or rank";
  }
  if (report.devices.empty() && !selection.devices.empty()) {
    return "there is no GPU of that number";
  }
  if (!selection.range.empty()) {
    if (report.ranges.empty()) {
      return report.amd_only
                 ? "no ranges were recorded; rocprofv3 --marker-trace records those of ROCTx"
                 : "no NVTX ranges were recorded; utilyze run records them, as does setting "
                   "NVTX_INJECTION64_PATH to libutilyze.so";
    }
    if (std::ranges::none_of(report.ranges, &RangeRow::has_launches)) {
      return fmt::format("the trace lacks the launch calls that tie work to {}s",
                         report.range_term());
    }
    std::vector<std::string> names;
    for (const RangeRow& row : report.ranges) {
      if (matches(selection.range, row.name)) {
        return "no work that was launched in that range is left";
      }
      names.push_back(row.name);
    }
    const bool more = names.size() > kSuggestedRanges;
    names.resize(std::min(names.size(), kSuggestedRanges));
    return fmt::format("no {} has that name; the trace has: {}{}", report.range_term(),
                       fmt::join(names, ", "), more ? ", ..." : "");
  }
  return "no work is left";
}

void apply_selection(Report& report, const Selection& selection) {
  report.selection = selection.words();
  report.cut_by_time = selection.cuts_by_time();
  if (!report.selection.empty() && report.kernels.empty() && report.transfers.empty()) {
    report.why_empty = why_empty(report, selection);
  }
  std::erase_if(report.processes, [&](const ProcessRow& row) {
    return !selection.has_process(row.pid, row.rank) ||
           (!selection.devices.empty() && row.gpus.empty());
  });
  std::erase_if(report.ranges, [](const RangeRow& row) {
    return row.host.count + row.kernel_count + row.transfer_ns == 0;
  });
  std::erase_if(report.notices, [&](const NoticeRow& row) {
    return row.device && !selection.has_device(*row.device);
  });
}

std::vector<TransferRow> transfers_of(const std::vector<TraceResult>& traces) {
  std::map<std::string_view, TransferRow> by_kind;
  for (const TraceResult& trace : traces) {
    for (const auto& [kind, more] : trace.transfers) {
      TransferRow& row = by_kind[kind];
      row.kind = kind;
      row.copy_kind = more.copy_kind;
      row.count += more.count;
      add_known(row.bytes, more.bytes);
      add_to(row.total_ns, more.total_ns);
      row.pageable_count += more.pageable_count;
      add_to(row.pageable_ns, more.pageable_ns);
    }
  }
  std::vector<TransferRow> rows;
  rows.reserve(by_kind.size());
  for (const auto& [kind, row] : by_kind) {
    rows.push_back(row);
  }
  std::ranges::stable_sort(rows, std::greater(), &TransferRow::total_ns);
  return rows;
}

UnifiedMemory unified_memory_of(const std::vector<TraceResult>& traces) {
  MemoryTotals totals;
  for (const TraceResult& trace : traces) {
    totals.add(trace.memory_totals);
  }
  UnifiedMemory memory = totals.rows();
  for (const TraceResult& trace : traces) {
    merge(memory, trace.pages);
  }
  std::ranges::stable_sort(memory.allocations, std::greater(), [](const AllocationRow& row) {
    return std::pair(row.migrated_bytes, row.faults);
  });
  memory.recorded = !memory.migrations.empty() || !memory.faults.empty() ||
                    std::ranges::any_of(traces, &TraceResult::memory_recorded);
  memory.faults_recorded =
      memory.recorded && std::ranges::all_of(traces, &TraceResult::faults_recorded);
  return memory;
}

std::vector<LossRow> losses_of(const std::vector<TraceResult>& traces) {
  std::map<std::string, std::optional<std::uint64_t>> by_kind;
  for (const TraceResult& trace : traces) {
    for (const auto& [kind, count] : trace.losses) {
      add_known(by_kind.try_emplace(kind, 0).first->second, count);
    }
  }
  std::vector<LossRow> rows;
  rows.reserve(by_kind.size());
  for (const auto& [kind, count] : by_kind) {
    rows.push_back({kind, count});
  }
  return rows;
}

void drop_notices_that_do_not_hold(Report& report) {
  std::erase_if(report.notices, [&](const NoticeRow& row) {
    // One process's copies show that they were traced in those that made none.
    const bool is_refuted = row.code == kCopiesNotRecorded && !report.transfers.empty();
    // Earlier releases stored NVIDIA's advice in what they converted from ROCm.
    const bool is_nvidias = row.fix.starts_with("Record with libutilyze.so");
    return is_refuted || (is_nvidias && report.amd_only);
  });
}

}  // namespace

std::vector<std::uint32_t> missing_ranks(const std::vector<ProcessRow>& processes,
                                         std::uint32_t world_size) {
  std::set<std::uint32_t> present;
  for (const ProcessRow& process : processes) {
    if (process.rank) {
      present.insert(*process.rank);
    }
  }
  const std::uint32_t end = std::max(world_size, present.size() > 1 ? *present.rbegin() : 0);
  std::vector<std::uint32_t> missing;
  for (std::uint32_t rank = 0; rank < std::min(end, kMaxRanks); ++rank) {
    if (!present.contains(rank)) {
      missing.push_back(rank);
    }
  }
  return missing;
}

void rank_stalls(StallsByName stalls, Report& report) {
  for (KernelRow& kernel : report.kernels) {
    if (const auto found = stalls.find(kernel.mangled_name); found != stalls.end()) {
      kernel.stalls = found->second.ranked();
      stalls.erase(found);
    }
  }
  for (const auto& [name, counts] : stalls) {
    report.device_functions.push_back({demangle(name), counts.ranked()});
  }
  std::ranges::stable_sort(report.device_functions, std::greater(),
                           [](const DeviceFunction& row) { return row.stalls.samples; });
}

void ReportBuilder::add(DeviceResult device) {
  if (is_amd_gpu(device.row.name)) {
    keep_times_only(device);
    any_amd_ = true;
  } else {
    any_nvidia_ = true;
  }
  lines_.add(device);
  course_.add(device.course);
  has_stalls_ = has_stalls_ || device.stalls.recorded;
  for (const auto& [name, counts] : device.stalls.by_name) {
    stalls_[name].add(counts);
  }
  for (SubjectResult& subject : device.subjects) {
    if (subject.shape != nullptr && subject.durations.count() > 0) {
      kernels_.add(*subject.shape, std::move(subject.durations), subject.charged, subject.counters,
                   subject.assessment);
      kernels_.note_launch(*subject.shape, subject.first_start);
    }
  }
  for (const RangeWork& work : device.range_work) {
    const SubjectResult& subject = device.subjects[work.subject];
    ranges_.add_work(work.ranges, subject.shape == nullptr ? nullptr : &subject.counters,
                     work.count, work.total_ns);
  }
  for (LoopRow& loop : device.loops) {
    // A job of a thousand GPUs would otherwise hold millions of steps.
    if (devices_.size() >= kMaxDevicesWithSteps && !keep_all_steps_) {
      loop.steps = std::vector<Step>();
    }
    loops_.push_back(std::move(loop));
  }
  if (device.first_work != 0 && (first_work_ == 0 || device.first_work < first_work_)) {
    first_work_ = device.first_work;
  }
  process_times_.insert(process_times_.end(), device.processes.begin(), device.processes.end());
  device_notices_.insert(device_notices_.end(), device.notices.begin(), device.notices.end());
  if (device.row.busy_ns > 0 || (selection_.pids.empty() && selection_.ranks.empty())) {
    devices_.push_back(std::move(device.row));
  }
}

std::vector<ProcessRow> ReportBuilder::processes_of(const std::vector<TraceResult>& traces) const {
  std::vector<ProcessRow> processes;
  std::vector<std::size_t> first_of_trace;
  for (const TraceResult& trace : traces) {
    first_of_trace.push_back(processes.size());
    processes.insert(processes.end(), trace.processes.begin(), trace.processes.end());
    if (!trace.processes.empty()) {
      processes[first_of_trace.back()].bursts = trace.bursts;
    }
  }
  for (const auto& [process, time] : process_times_) {
    if (process.index < traces[process.trace].processes.size()) {
      processes[first_of_trace[process.trace] + process.index].gpus.push_back(time);
    }
  }
  for (ProcessRow& process : processes) {
    process.has_pid = process.pid != 0 || !amd_only();
  }
  return processes;
}

std::vector<NoticeRow> ReportBuilder::notices_of(const std::vector<TraceResult>& traces) const {
  std::vector<NoticeRow> notices;
  for (const TraceResult& trace : traces) {
    for (const NoticeRow& notice : trace.notices) {
      if (notices.size() < kMaxNotices && std::ranges::find(notices, notice) == notices.end()) {
        notices.push_back(notice);
      }
    }
  }
  if (std::ranges::any_of(traces, &TraceResult::warm_up_dropped_kernels)) {
    notices.push_back(
        {std::string(source::kSelection), "kernels_left_out",
         "The warm-up leaves out every launch of some kernels that took a real share of the time.",
         "Use a smaller count, or --range.", std::nullopt});
  }
  notices.insert(notices.end(), device_notices_.begin(), device_notices_.end());
  std::ranges::move(stacks_.notices(), std::back_inserter(notices));
  if (ranges_.overflowed()) {
    notices.push_back({std::string(source::kNvtx), "too_many_ranges",
                       fmt::format("There are too many different {}ranges to list them all.",
                                   amd_only() ? "" : "NVTX "),
                       "Select some with --range and a pattern.", std::nullopt});
  }
  return notices;
}

Report ReportBuilder::build(const std::vector<TraceResult>& traces) const {
  Report report;
  std::uint32_t world_size = 0;
  for (const TraceResult& trace : traces) {
    if (!trace.complete) {
      report.complete = false;
      report.incomplete_paths.push_back(trace.path);
    }
    report.device_ids.push_back(trace.device_ids);
    world_size = std::max(world_size, trace.world_size);
    report.recording.is_excerpt = report.recording.is_excerpt || trace.is_excerpt;
    if (trace.processes.empty()) {
      add_bursts(trace.bursts, report.recording);
    }
  }
  report.metrics = metrics_.keys();
  report.processes = processes_of(traces);
  report.devices = devices_;
  std::ranges::sort(report.devices, {}, &DeviceRow::id);
  report.loops = loops_;
  std::ranges::stable_sort(report.loops, {}, &LoopRow::device);
  report.first_work = first_work_;
  report.kernels = kernels_.rows(metrics_);
  for (KernelRow& kernel : report.kernels) {
    add_to(report.kernel_ns, kernel.charged.total_ns);
    kernel.lines = lines_.lines_of(kernel.mangled_name);
  }
  report.course = course_;
  report.has_stalls = has_stalls_;
  rank_stalls(stalls_, report);
  report.lines = lines_.rows(metrics_, report.kernels);
  report.ranges = ranges_.rows(metrics_);
  report.transfers = transfers_of(traces);
  report.unified_memory = unified_memory_of(traces);
  report.losses = losses_of(traces);
  report.notices = notices_of(traces);
  report.amd_only = amd_only();
  drop_notices_that_do_not_hold(report);
  report.copies_recorded =
      std::ranges::count(report.notices, kCopiesNotRecorded, &NoticeRow::code) == 0;
  report.missing_ranks = missing_ranks(report.processes, world_size);
  apply_selection(report, selection_);
  return report;
}

}  // namespace utilyze::analysis
