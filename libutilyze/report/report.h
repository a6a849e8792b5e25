// What the analysis finds, ready for any renderer. docs/report.md explains each figure.
#pragma once

#include <utilyze/records.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/course.h"
#include "report/diagnosis.h"
#include "report/lines.h"
#include "report/recording.h"
#include "report/stalls.h"
#include "report/steps.h"
#include "report/unified_memory.h"

namespace utilyze {

struct Timing {
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t min_ns = 0;
  std::uint64_t max_ns = 0;
  std::uint64_t median_ns = 0;
};

/// What launches would take in all if each took the mean of the middle 80% of its shape's.
struct Trimmed {
  double total_ns = 0;
  double variance = 0;  ///< Of that total, from the spread within the run.

  void add(const Trimmed& more) {
    total_ns += more.total_ns;
    variance += more.variance;
  }
};

struct LaunchSummary {
  Timing timing;
  Counters counters;
  std::uint64_t measured_launches = 0;  ///< By the Range Profiler.
  bool inseparable = false;             ///< The samples cannot tell it from its neighbours.
  bool pooled = false;  ///< Most of its time is in shapes that were solved together with others.
  Trimmed trimmed{};
  /// The same figures without the time that launches waited for their predecessor on the stream.
  /// Shares, findings and the gate go by these.
  Timing charged{};
  Trimmed charged_trimmed{};
  std::optional<Bottleneck> bottleneck{};  ///< The one that holds for most of its time.
  PotentialSavings savings{};
};

struct ShapeRow : LaunchSummary {
  Dim3 grid;
  Dim3 block;
  std::optional<std::uint32_t> registers;
  std::optional<std::uint32_t> shared_bytes;
  std::optional<Occupancy> occupancy{};
};

struct KernelRow : LaunchSummary {
  std::string name;
  std::string mangled_name;
  std::string short_name;
  std::vector<ShapeRow> shapes;
  std::uint64_t place = 0;         ///< From 1, in the order of the kernels' first launches.
  std::vector<LineShare> lines{};  ///< Those with the most of its charged time.
  Stalls stalls{};
};

struct DeviceRow {
  DeviceId id = 0;  ///< The CUDA ordinal, unless another trace's device already has that number.
  std::string name;
  std::string uuid;
  std::string host;
  std::uint64_t span_ns = 0;
  std::uint64_t busy_ns = 0;
  std::uint64_t idle_ns = 0;
  std::uint64_t paused_ns = 0;  ///< Not recorded, and so not part of the span.
  std::uint64_t kernel_count = 0;
  std::optional<double> sampled_pct;  ///< The share of the busy time that samples cover.
  Counters counters;
  std::optional<std::uint32_t> sm_count{};
  TimeSplit time{};
  Gaps gaps{};
  std::optional<Ceiling> ceiling{};
  std::optional<Clocks> clocks{};
  std::vector<ElementwiseRun> elementwise_runs{};  ///< Those that DRAM holds back in every step.
  std::uint64_t set_up_kernels_ns =
      0;                          ///< Of the shapes that run only before the first steady step.
  bool has_steady_state = false;  ///< It ran a loop for long enough to tell start-up from the rest.
  bool stalled = false;           ///< Exact measurement added gaps that are not the program's.
  std::vector<HostSync> syncs{};  ///< The costliest first.
  bool has_waits = false;         ///< The host's calls that wait were recorded.
  std::optional<MemoryPeak> memory{};
  WorkTimes work_times{};
  MeansByKey usage{};  ///< NVML's figures, over the whole job.
  /// The span with its pauses and, in bursts, the time around it in which the GPU worked.
  std::uint64_t job_ns = 0;

  [[nodiscard]] std::optional<double> recorded_pct() const {
    return job_ns > 0 ? std::optional(share(span_ns, job_ns)) : std::nullopt;
  }
  /// From what was recorded to the whole job.
  [[nodiscard]] double scale() const { return span_ns > 0 ? share(job_ns, span_ns) / 100 : 1; }
  [[nodiscard]] std::uint64_t steady_span_ns() const {
    return span_ns - time.idle_before_steady_ns;
  }
};

struct ProcessRow {
  std::string path;
  std::uint32_t pid = 0;
  std::string host;
  std::string program;
  std::string job;
  std::optional<std::uint32_t> rank;
  std::vector<ProcessTime> gpus{};  ///< Those on which it had work.
  bool has_pid = true;              ///< rocprofv3's tables may not give it.
  Bursts bursts{};

  [[nodiscard]] std::optional<std::uint32_t> known_pid() const {
    return has_pid ? std::optional(pid) : std::nullopt;
  }
};

struct RangeRow {
  std::string name;
  std::string domain;
  Timing host{};  ///< Of its instances, from when they opened until they closed.
  /// The rest is unknown unless this is set: it takes launch calls to tie work to a range.
  bool has_launches = false;
  std::uint64_t kernel_count = 0;
  std::uint64_t kernel_ns = 0;
  std::uint64_t transfer_ns = 0;
  Counters counters{};
};

struct TransferRow {
  std::string kind;  ///< The name of a CopyKind, or "memset".
  std::uint64_t count = 0;
  std::optional<std::uint64_t> bytes = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t pageable_count = 0;  ///< Known to be from or to pageable memory.
  std::uint64_t pageable_ns = 0;
  std::optional<CopyKind> copy_kind{};  ///< Empty for memsets.
};

struct LossRow {
  std::string kind;
  std::optional<std::uint64_t> count;
};

struct NoticeRow {
  std::string source;
  std::string code;
  std::string message;
  std::string fix;
  std::optional<DeviceId> device;

  friend bool operator==(const NoticeRow&, const NoticeRow&) = default;
};

struct Report {
  bool complete = true;
  std::vector<std::string> incomplete_paths;
  std::vector<std::string> metrics;  ///< Keys: the built-in ones, then the user's percentages.
  std::vector<ProcessRow> processes;
  std::vector<DeviceRow> devices;
  std::vector<LoopRow> loops;      ///< By device; the main one first.
  std::vector<KernelRow> kernels;  ///< Largest charged time first.
  std::uint64_t kernel_ns = 0;     ///< The sum of their charged times, listed or not.
  std::vector<RangeRow> ranges;    ///< Most host time first.
  Lines lines;
  std::vector<TransferRow> transfers;
  UnifiedMemory unified_memory;
  std::vector<LossRow> losses;
  std::vector<NoticeRow> notices;
  std::vector<Finding> findings;  ///< Most time at stake first.
  std::vector<Unchecked> unchecked;
  std::vector<std::uint32_t> missing_ranks;
  std::string selection;     ///< In words; empty if the report is of everything.
  Time first_work = 0;       ///< The start of the first kernel, copy or memset that is selected.
  bool cut_by_time = false;  ///< If so, faster kernels mean more launches.
  std::string why_empty;     ///< Set if the selection leaves no work.
  /// For each trace, in the order given: its own device numbers as the ids in `devices`.
  std::vector<std::map<DeviceId, DeviceId>> device_ids;
  bool amd_only = false;        ///< All its GPUs are AMD's, so CUDA's terms and tools do not apply.
  bool copies_recorded = true;  ///< If not, the time of any copies is part of the idle time.
  bool has_stalls = false;      ///< The traces hold PC samples.
  std::vector<DeviceFunction> device_functions;  ///< The most samples first.
  Recording recording;
  Course course;  ///< Over all GPUs.

  /// Null if there is no such GPU.
  [[nodiscard]] const DeviceRow* device(DeviceId id) const {
    const auto found = std::ranges::lower_bound(devices, id, {}, &DeviceRow::id);
    return found != devices.end() && found->id == id ? &*found : nullptr;
  }
  /// On AMD GPUs a range may come from ROCTx or from PyTorch.
  [[nodiscard]] const char* range_term() const { return amd_only ? "range" : "NVTX range"; }
};

}  // namespace utilyze
