#include "import/rocprof/recording.h"

#include <algorithm>
#include <array>
#include <set>

#include "import/common/amd.h"
#include "import/common/event_spool.h"
#include "trace/losses.h"
#include "trace/vocabulary.h"

namespace utilyze::import::rocprof {
namespace {

constexpr std::string_view kPause = "roctxProfilerPause";
constexpr std::string_view kResume = "roctxProfilerResume";
/// The other calls of ROCTx that are neither a range nor a mark.
constexpr auto kBookkeeping = std::to_array<std::string_view>(
    {"roctxGetThreadId", "roctxRangePop", "roctxRangeStop", "roctxNameOsThread",
     "roctxNameHsaAgent", "roctxNameHipDevice", "roctxNameHipStream"});

/// `rocpd convert` writes the function of a range or a mark in place of its message.
constexpr auto kWithoutMessage =
    std::to_array<std::string_view>({"roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA",
                                     "roctxRangePushA", "roctxRangeStartA"});

constexpr ImportNotices kRocprofNotices{
    amd::kNoCounters, "Record with rocprofv3 --kernel-trace, or --runtime-trace."};

/// Turns recordings into events, one process after another.
class Converter {
 public:
  explicit Converter(bool several_processes) : several_processes_(several_processes) {}

  void add(const Recording& recording, std::uint32_t pid) {
    pid_ = pid;
    first_device_.reset();
    gpus_.begin_process(recording.agents, recording.host);
    add_kernels(recording);
    for (const Transfer& transfer : recording.transfers) {
      add_copy(transfer);
    }
    add_pauses(recording);
    if (add_ranges(recording)) {
      add_launch_calls(recording);
    }
  }

  Status deliver(Visitor& out) {
    gpus_.deliver(out);
    UTILYZE_TRY(events_.deliver(0, out, kRocprofNotices));
    if (has_lost_names_) {
      out.on_notice({source::kNvtx, "no_range_names",
                     "ROCTx ranges and marks were left out, because the file lacks their names. "
                     "The tables of rocpd convert do not keep them.",
                     "Record with rocprofv3 --output-format json."});
    }
    if (has_untied_ranges_) {
      out.on_notice({source::kNvtx, "no_launch_calls",
                     "No HIP calls were recorded, so the ROCTx ranges have no GPU time and do not "
                     "mark steps.",
                     "Add --hip-runtime-trace to rocprofv3."});
    }
    return {};
  }

 private:
  [[nodiscard]] std::uint64_t correlation_of(std::uint32_t call) const {
    return several_processes_ ? correlation_in(pid_, call) : call;
  }

  const Shape* shape_of(const Recording& recording, Shape shape) {
    if (recording.symbols) {
      const auto symbol = recording.symbols->find(shape.name);
      const bool is_known = symbol != recording.symbols->end();
      shape.name = is_known ? std::string_view(symbol->second.name) : "";
      shape.registers = is_known ? symbol->second.registers : std::nullopt;
    }
    shape.name = amd::kernel_name(shape.name);
    return events_.intern(shape);
  }

  void add_kernels(const Recording& recording) {
    // Without HIP's streams, the hardware queues tell which kernels run in order.
    const bool has_streams = std::ranges::any_of(
        recording.dispatches, [](const Dispatch& dispatch) { return dispatch.stream != 0; });
    for (const Dispatch& dispatch : recording.dispatches) {
      const std::optional<DeviceId> device = gpus_.device_of(dispatch.agent);
      if (!device) {
        events_.lose(loss::kUnusableEvents);
        continue;
      }
      first_device_ = first_device_.value_or(*device);
      events_.add(Kernel{.device = *device,
                         .stream = has_streams ? dispatch.stream : dispatch.queue,
                         .shape = shape_of(recording, *dispatch.shape),
                         .correlation = correlation_of(dispatch.correlation)},
                  dispatch.time.start, dispatch.time.end);
    }
  }

  // rocprofv3 does not say which GPU performed a copy, so it goes to the GPU that it concerns.
  void add_copy(const Transfer& transfer) {
    Copy copy{.stream = transfer.stream,
              .bytes = transfer.bytes,
              .kind = transfer.kind,
              .correlation = correlation_of(transfer.correlation)};
    std::optional<DeviceId> device = first_device_;
    if (copy.kind == CopyKind::kHostToDevice) {
      device = gpus_.device_of(transfer.to);
    } else if (copy.kind == CopyKind::kDeviceToHost || copy.kind == CopyKind::kDeviceToDevice) {
      device = gpus_.device_of(transfer.from);
    }
    if (device && copy.kind == CopyKind::kDeviceToDevice && transfer.from != transfer.to) {
      copy.kind = CopyKind::kPeerToPeer;
      copy.from_device = device;
      copy.to_device = gpus_.device_of(transfer.to);
    }
    events_.add_work(copy, device, transfer.time.start, transfer.time.end);
  }

  // A pause is of the whole trace, so one process's cannot be kept among several.
  void add_pauses(const Recording& recording) {
    std::multimap<std::int64_t, bool> pauses_by_time;
    for (const Marker& marker : recording.markers) {
      if (!several_processes_ && (marker.name == kPause || marker.name == kResume)) {
        pauses_by_time.emplace(marker.time.start, marker.name == kPause);
      }
    }
    std::optional<std::int64_t> paused_at;
    for (const auto& [time, pauses] : pauses_by_time) {
      if (pauses) {
        paused_at = paused_at.value_or(time);
      } else if (paused_at) {
        events_.add(Pause{}, std::exchange(paused_at, std::nullopt), time);
      }
    }
  }

  /// Adds the marks too. Returns whether there are ranges.
  bool add_ranges(const Recording& recording) {
    bool any = false;
    for (const auto& [time, name, thread] : recording.markers) {
      if (name == kPause || name == kResume || time.start == 0 ||
          std::ranges::find(kBookkeeping, name) != kBookkeeping.end()) {
        continue;
      }
      // Under one name, all ranges would be taken for repeats of one step.
      if (std::ranges::find(kWithoutMessage, name) != kWithoutMessage.end()) {
        has_lost_names_ = true;
      } else if (time.start == time.end) {
        events_.add(Mark{.name = name, .thread = thread}, time.start, time.end);
      } else {
        events_.add(Range{.name = name, .thread = thread}, time.start, time.end);
        any = true;
      }
    }
    return any;
  }

  void add_launch_calls(const Recording& recording) {
    std::vector<std::uint32_t> of_work;
    std::ranges::transform(recording.dispatches, std::back_inserter(of_work),
                           &Dispatch::correlation);
    std::ranges::transform(recording.transfers, std::back_inserter(of_work),
                           &Transfer::correlation);
    std::ranges::sort(of_work);
    for (const Call& call : recording.calls) {
      if (call.correlation != 0 && call.start != 0 &&
          std::ranges::binary_search(of_work, call.correlation)) {
        events_.add(LaunchCall{0, correlation_of(call.correlation), call.thread}, call.start,
                    call.start);
      }
    }
    has_untied_ranges_ = has_untied_ranges_ || (recording.calls.empty() && !of_work.empty());
  }

  bool several_processes_;
  EventSpool events_;
  Gpus gpus_;
  std::uint32_t pid_ = 0;
  std::optional<DeviceId> first_device_;  ///< Of the process.
  bool has_untied_ranges_ = false;
  bool has_lost_names_ = false;
};

void say_what_is_missing(const std::deque<Recording>& recordings, Visitor& out) {
  if (std::ranges::none_of(recordings, [](const Recording& recording) {
        return recording.traced_copies || !recording.transfers.empty();
      })) {
    out.on_notice({source::kActivity, kCopiesNotRecorded,
                   "The recording has no memory copies. If they were not traced, their time counts "
                   "as idle.",
                   "rocprofv3 --memory-copy-trace records them."});
  }
  if (std::ranges::any_of(recordings, &Recording::collected_counters)) {
    out.on_notice({source::kCounters, "counters_not_read",
                   "rocprofv3 collected counters, which are not read. That runs kernels one at a "
                   "time, so the GPU looks more idle than it is.",
                   "Take busy, idle and step times from a run without --pmc."});
  }
  out.on_notice({source::kUnifiedMemory, "not_recorded",
                 "Page faults and migrations are not read from rocprofv3's files."});
}

}  // namespace

Interval interval_of(std::optional<std::int64_t> start, std::optional<std::int64_t> end) {
  return start > 0 && end > 0 ? Interval{start.value_or(0), end.value_or(0)} : Interval{};
}

std::uint32_t id_from(std::optional<std::int64_t> number) {
  return narrow<std::uint32_t>(number).value_or(0);
}

std::optional<std::uint32_t> registers_from(std::optional<std::int64_t> ordinary,
                                            std::optional<std::int64_t> accumulation) {
  // rocprofv3 writes 0 for an architecture whose kernel descriptors it cannot decode.
  const std::uint32_t sum = id_from(ordinary) + id_from(accumulation);
  return sum == 0 ? std::nullopt : std::optional(sum);
}

Status deliver(const std::deque<Recording>& recordings, Visitor& out) {
  Converter converter(recordings.size() > 1);
  std::set<std::uint32_t> pids;
  for (const Recording& recording : recordings) {
    // Work is tied to its process by pid, so two equal pids cannot both be kept.
    const std::uint32_t pid = take_number(pids, recording.pid);
    out.on_process({.pid = pid, .host = recording.host, .program = recording.program});
    converter.add(recording, pid);
  }
  UTILYZE_TRY(converter.deliver(out));
  say_what_is_missing(recordings, out);
  return {};
}

}  // namespace utilyze::import::rocprof
