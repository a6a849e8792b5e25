#include "analysis/profile_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/stream/times_only.h"
#include "base/wildcard.h"
#include "import/common/amd.h"
#include "report/vendor.h"
#include "trace/losses.h"

namespace utilyze::analysis {
namespace {

constexpr std::size_t kSuggestedRanges = 8;
constexpr std::size_t kMaxDevicesWithSteps = 16;

/// The profile still has all its processes and range names.
std::string why_empty(const Profile& profile, const Selection& selection) {
  const auto selected = [&](const ProcessRow& row) {
    return selection.has_process(row.pid, row.rank);
  };
  if (!profile.processes.empty() && std::ranges::none_of(profile.processes, selected)) {
    return "no process has that pid or rank";
  }
  if (profile.devices.empty() && !selection.devices.empty()) {
    return "there is no GPU of that number";
  }
  if (!selection.range.empty()) {
    std::vector<NamedRange> ranges = profile.work.contexts.ranges.named;
    std::ranges::stable_sort(ranges, std::greater(),
                             [](const NamedRange& row) { return row.host.total_ns; });
    if (ranges.empty()) {
      return profile.amd_only
                 ? "no ranges were recorded; rocprofv3 --marker-trace records those of ROCTx"
                 : "no NVTX ranges were recorded; utilyze run records them, as does setting "
                   "NVTX_INJECTION64_PATH to libutilyze.so";
    }
    if (std::ranges::none_of(ranges, &NamedRange::has_launches)) {
      return fmt::format("the trace lacks the launch calls that tie work to {}s",
                         profile.range_term());
    }
    std::vector<std::string> names;
    for (const NamedRange& row : ranges) {
      if (matches(selection.range, row.name)) {
        return "no work that was launched in that range is left";
      }
      names.push_back(row.name);
    }
    const bool more = names.size() > kSuggestedRanges;
    names.resize(std::min(names.size(), kSuggestedRanges));
    return fmt::format("no {} has that name; the trace has: {}{}", profile.range_term(),
                       fmt::join(names, ", "), more ? ", ..." : "");
  }
  return "no work is left";
}

void apply_selection(Profile& profile, const Selection& selection) {
  profile.selection = selection.words();
  profile.cut_by_time = selection.cuts_by_time();
  if (!profile.selection.empty() && profile.work.kernels.empty() && profile.transfers.empty()) {
    profile.why_empty = why_empty(profile, selection);
  }
  std::erase_if(profile.processes, [&](const ProcessRow& row) {
    return !selection.has_process(row.pid, row.rank) ||
           (!selection.devices.empty() && row.gpus.empty());
  });
  std::erase_if(profile.notices, [&](const NoticeRow& row) {
    return row.device && !selection.has_device(*row.device);
  });
}

void add_trace(const TraceResult& trace, Profile& profile) {
  if (!trace.complete) {
    profile.complete = false;
    profile.incomplete_paths.push_back(trace.path);
  }
  profile.device_ids.push_back(trace.device_ids);
  profile.recording.is_excerpt = profile.recording.is_excerpt || trace.is_excerpt;
  profile.bursts.add(trace.processes.empty() ? trace.bursts : Bursts{});
  std::vector<TransferRow> transfers;
  for (const auto& [kind, row] : trace.transfers) {
    transfers.emplace_back(row).kind = kind;
  }
  profile.add(transfers);
  std::vector<LossRow> losses;
  losses.reserve(trace.losses.size());
  for (const auto& [kind, count] : trace.losses) {
    losses.push_back({kind, count});
  }
  profile.add(losses);
  profile.unified_memory.add(trace.unified_memory);
}

void finish_unified_memory(const std::vector<TraceResult>& traces, UnifiedMemory& memory) {
  std::ranges::stable_sort(memory.allocations, std::greater(), [](const AllocationRow& row) {
    return std::pair(row.migrated_bytes, row.faults);
  });
  memory.recorded = !memory.migrations.empty() || !memory.faults.empty() ||
                    std::ranges::any_of(traces, &TraceResult::memory_recorded);
  memory.faults_recorded =
      memory.recorded && std::ranges::all_of(traces, &TraceResult::faults_recorded);
}

/// A file that was converted from ROCm may hold an import's advice for NVIDIA's GPUs.
void fit_to_amd(NoticeRow& notice) {
  if (const Notice& right = import::amd::kNoCounters;
      notice.source == right.source && notice.code == right.code) {
    notice.message = right.message;
    notice.fix = right.fix;
  } else if (notice.source == source::kUnifiedMemory || notice.source == source::kStacks) {
    notice.fix.clear();
  }
}

}  // namespace

void ProfileBuilder::add(DeviceResult device) {
  const bool is_amd = is_amd_gpu(device.row.name);
  if (is_amd) {
    keep_times_only(device);
  }
  any_nvidia_ = any_nvidia_ || !is_amd;
  profile_.amd_only = !any_nvidia_;
  work_.add(device);
  profile_.course.add(device.course);
  profile_.has_stalls = profile_.has_stalls || device.stalls.recorded;
  for (const auto& [name, counts] : device.stalls.by_name) {
    profile_.stalls[name].add(counts);
  }
  for (LoopRow& loop : device.loops) {
    // A job of a thousand GPUs would otherwise hold millions of steps.
    if (profile_.devices.size() >= kMaxDevicesWithSteps && !options_.keep_all_steps) {
      loop.steps = std::vector<Step>();
    }
    profile_.loops.push_back(std::move(loop));
  }
  profile_.first_work = earliest(profile_.first_work, device.first_work);
  process_times_.insert(process_times_.end(), device.processes.begin(), device.processes.end());
  device_notices_.insert(device_notices_.end(), device.notices.begin(), device.notices.end());
  const Selection& selection = options_.selection;
  if (device.row.busy_ns > 0 || (selection.pids.empty() && selection.ranks.empty())) {
    profile_.devices.push_back(std::move(device.row));
  }
}

std::vector<ProcessRow> ProfileBuilder::processes_of(const std::vector<TraceResult>& traces) const {
  std::vector<ProcessRow> processes;
  std::vector<std::size_t> first_of_trace;
  for (const TraceResult& trace : traces) {
    first_of_trace.push_back(processes.size());
    for (const ProcessRow& process : trace.processes) {
      processes.emplace_back(process).is_incomplete = !trace.complete;
    }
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
    process.has_pid = process.pid != 0 || !profile_.amd_only;
  }
  return processes;
}

std::vector<NoticeRow> ProfileBuilder::notices_of(const std::vector<TraceResult>& traces) const {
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
  std::ranges::move(registry_.stacks.notices(), std::back_inserter(notices));
  if (registry_.ranges.overflowed()) {
    notices.push_back({std::string(source::kNvtx), "too_many_ranges",
                       fmt::format("There are too many different {}ranges to list them all.",
                                   profile_.amd_only ? "" : "NVTX "),
                       "Select some with --range and a pattern.", std::nullopt});
  }
  return notices;
}

Profile ProfileBuilder::build(const std::vector<TraceResult>& traces) {
  std::uint32_t world_size = 0;
  for (const TraceResult& trace : traces) {
    add_trace(trace, profile_);
    world_size = std::max(world_size, trace.world_size);
  }
  profile_.metrics = registry_.metrics.keys();
  profile_.processes = processes_of(traces);
  profile_.find_missing_ranks(world_size);
  std::ranges::sort(profile_.devices, {}, &DeviceRow::id);
  std::ranges::stable_sort(profile_.loops, {}, &LoopRow::device);
  finish_unified_memory(traces, profile_.unified_memory);

  profile_.notices = notices_of(traces);
  // One process's copies show that they were traced in those that made none.
  std::erase_if(profile_.notices, [&](const NoticeRow& row) {
    return row.code == kCopiesNotRecorded && !profile_.transfers.empty();
  });
  profile_.copies_recorded =
      std::ranges::count(profile_.notices, kCopiesNotRecorded, &NoticeRow::code) == 0;
  if (profile_.amd_only) {
    std::ranges::for_each(profile_.notices, fit_to_amd);
  }

  work_.finish();
  registry_.ranges.finish();
  profile_.has_stacks = work_.has_stacks();
  profile_.work = std::move(registry_.work);
  apply_selection(profile_, options_.selection);
  return std::move(profile_);
}

}  // namespace utilyze::analysis
