// What a summary holds. It is stored, so each list of fields may only grow at its end.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "analysis/summary/fields.h"
#include "analysis/summary/histogram.h"
#include "report/report.h"

namespace utilyze::analysis {

template <class Row>
using ByKey = std::map<std::string, Row, std::less<>>;

// A number that may be unknown, or 0, is kept as one more, with 0 for unknown.
template <class Number>
std::uint64_t plus_one(std::optional<Number> number) {
  return number ? std::uint64_t{*number} + 1 : 0;
}

inline std::optional<std::uint32_t> minus_one(std::uint64_t number) {
  return number > 0 ? std::optional(static_cast<std::uint32_t>(number - 1)) : std::nullopt;
}

/// Weights are nanoseconds.
struct CounterSums {
  Mean measured;
  double error = 0;
  double sampled_ns = 0;  ///< The rest of the measured time is exact.
  Mean bound;
};

struct CounterSet {
  double ns = 0;
  ByKey<CounterSums> by_key;
  MeansByKey means;
};

struct TimingSums {
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t min_ns_plus_one = 0;
  std::uint64_t max_ns = 0;
  Histogram medians;  ///< Those of its parts, weighted by their launches.
  std::uint64_t trimmed_ns = 0;
  double variance = 0;
};

struct LaunchSums {
  TimingSums timing;
  TimingSums charged;
  CounterSet counters;
  std::uint64_t measured_launches = 0;
  std::uint64_t inseparable_ns = 0;
  std::uint64_t pooled_ns = 0;
  ByKey<std::uint64_t> ns_by_limit;
  PotentialSavings savings;
};

struct ShapeSums {
  LaunchSums launches;
  Dim3 grid;
  Dim3 block;
  std::uint64_t registers_plus_one = 0;
  std::uint64_t shared_bytes_plus_one = 0;
  std::uint32_t blocks_per_sm = 0;
  std::string limiter;  ///< Empty if the occupancy is unknown.
  double occupancy_pct = 0;
};

struct StallLineSums {
  SourceLine at;
  SamplesByReason samples;
};

struct StallSums {
  SamplesByReason by_reason;
  ByKey<StallLineSums> lines;
};

struct KernelSums {
  LaunchSums launches;
  ByKey<ShapeSums> shapes;
  ByKey<LineShare> lines;
  std::uint64_t place = 0;
  StallSums stalls;
};

struct LineSums {
  LineRow row;
  CounterSet counters;
  ByKey<std::uint64_t> ns_by_limit;
};

struct LoopSums {
  std::string kind;
  std::string source;
  std::string marker;
  std::uint64_t main_ns = 0;  ///< The time for which it was the main loop.
  std::uint64_t count = 0;
  std::uint64_t warm_up_count = 0;
  std::uint64_t timed_count = 0;
  std::uint64_t max_ns = 0;
  std::uint64_t work_ns = 0;
  Histogram lengths;
  Histogram gpu_ns;
  Histogram kernel_counts;
  Histogram prefills;
  StepSplit time;  ///< Of all the timed steps, if each were typical.
  Mean sm_active_pct;
  Mean flops_pct;
  Mean energy_j;
};

struct ClockSums {
  Mean sm_mhz;
  Mean memory_mhz;
  Mean power_w;
  Mean power_limit_w;
  Mean throttled_pct;
  ByKey<bool> throttle_reasons;
};

struct DeviceSums {
  DeviceRow row;
  CounterSet counters;
  Mean sampled_pct;
  std::uint64_t sm_count_plus_one = 0;
  Mean sms_at_work_pct;  ///< Of the kernels' time.
  ByKey<std::uint64_t> sms_ns_by_source;
  std::uint64_t least_ns = 0;
  ByKey<std::uint64_t> least_ns_by_source;
  ClockSums clocks;
  ByKey<LineShare> long_gap_lines;
  ByKey<LineShare> short_gap_lines;
  ByKey<LoopSums> loops;
  bool has_edge_pause = false;  ///< A pause reaches beyond the work of one of its parts.
  std::uint64_t rank_plus_one = 0;
};

struct ProcessSums {
  ProcessRow row;  ///< Its path is not stored.
  std::uint64_t rank_plus_one = 0;
  bool lacks_pid = false;
  bool is_incomplete = false;
  ByKey<ProcessTime> gpus;  ///< By the device's key.
};

struct TransferSums {
  TransferRow row;
  std::uint64_t bytes = 0;
  bool lacks_bytes = false;
};

struct LossSums {
  std::uint64_t count = 0;
  bool lacks_count = false;
};

struct NoticeSums {
  NoticeRow row;
  std::string device;  ///< Its key.
};

/// The words of the part with the highest cost.
struct FindingWords {
  std::uint64_t cost_ns = 0;
  std::string message;
  std::string source;
  std::map<std::uint64_t, std::string> evidence;
  std::string next_step;
  std::map<std::uint64_t, SourceLine> lines;

  void add(const FindingWords& other) {
    if (other.cost_ns > cost_ns) {
      *this = other;
    }
  }
};

struct FindingSums {
  std::uint64_t cost_ns = 0;  ///< Over all GPUs.
  FindingWords words;
};

/// These rest on more than a summary holds, so they are kept as each part found them.
inline constexpr auto kStoredFindings =
    std::to_array<std::string_view>({"slow_steps", "unfused", "host_sync", "um_thrashing"});

struct JobSums {
  std::uint64_t parts = 0;
  ByKey<ProcessSums> processes;
  ByKey<DeviceSums> devices;
  ByKey<KernelSums> kernels;  ///< By recorded name.
  ByKey<LineSums> lines;
  ByKey<LineSums> functions;
  ByKey<LineSums> modules;
  ByKey<TransferSums> transfers;
  ByKey<LossSums> losses;
  ByKey<NoticeSums> notices;
  ByKey<FindingSums> findings;
  ByKey<StallSums> device_functions;
  ByKey<bool> metrics;
  Course course;
  std::uint32_t world_size = 0;
  bool is_incomplete = false;
  bool has_stacks = false;
  bool has_stalls = false;
  bool lacks_copies = false;
};

/// What tells each of a report's GPUs from those of any other, by its id.
std::map<DeviceId, std::string> device_keys(const Report& report);

JobSums sums_of(const Report& report);
ProcessRow process_of(const ProcessSums& sums);
Report report_of(const JobSums& sums, Report kept, bool has_gaps);

namespace fields {

#define UTILYZE_FIELDS(Struct, ...)                  \
  template <>                                        \
  inline constexpr auto kFields<Struct> = [] {       \
    using S = Struct; /* NOLINT(bugprone-macro-*) */ \
    return std::tuple(__VA_ARGS__);                  \
  }()

UTILYZE_FIELDS(Mean, &S::sum, &S::weight);
UTILYZE_FIELDS(Histogram, &S::shift, &S::bins);
UTILYZE_FIELDS(Course, &S::shift, &S::start, &S::end, &S::bins);
UTILYZE_FIELDS(Extent, &S::start, &S::end);
UTILYZE_FIELDS(Dim3, most(&S::x), most(&S::y), most(&S::z));
UTILYZE_FIELDS(SourceLine, &S::file, most(&S::line), &S::function);
UTILYZE_FIELDS(LineShare, &S::at, &S::amount, &S::callee);
UTILYZE_FIELDS(PotentialSavings, &S::grid, &S::occupancy, &S::bandwidth, &S::tensor_cores,
               &S::last_wave, &S::bank_conflicts, &S::divergence, &S::fp64, &S::unexplained,
               &S::uncoalesced, &S::atomics);
UTILYZE_FIELDS(CounterSums, &S::measured, &S::error, &S::sampled_ns, &S::bound);
UTILYZE_FIELDS(CounterSet, &S::ns, &S::by_key, &S::means);
UTILYZE_FIELDS(TimingSums, &S::count, &S::total_ns, least(&S::min_ns_plus_one), most(&S::max_ns),
               &S::medians, &S::trimmed_ns, &S::variance);
UTILYZE_FIELDS(LaunchSums, &S::timing, &S::charged, &S::counters, &S::measured_launches,
               &S::inseparable_ns, &S::pooled_ns, &S::ns_by_limit, &S::savings);
UTILYZE_FIELDS(ShapeSums, &S::launches, &S::grid, &S::block, most(&S::registers_plus_one),
               most(&S::shared_bytes_plus_one), most(&S::blocks_per_sm), &S::limiter,
               most(&S::occupancy_pct));
UTILYZE_FIELDS(StallLineSums, &S::at, &S::samples);
UTILYZE_FIELDS(StallSums, &S::by_reason, &S::lines);
UTILYZE_FIELDS(KernelSums, &S::launches, &S::shapes, &S::lines, least(&S::place), &S::stalls);
UTILYZE_FIELDS(LineRow, &S::at, &S::kernel_count, &S::kernel_ns, &S::transfer_ns, &S::loading_ns,
               &S::backward_ns, &S::idle_ns, &S::startup_idle_ns, &S::savings);
UTILYZE_FIELDS(LineSums, &S::row, &S::counters, &S::ns_by_limit);
UTILYZE_FIELDS(StepSplit, &S::idle_ns, &S::copies_only_ns, &S::communication_only_ns,
               &S::kernels_ns);
UTILYZE_FIELDS(LoopSums, &S::kind, &S::source, &S::marker, &S::main_ns, &S::count,
               &S::warm_up_count, &S::timed_count, most(&S::max_ns), &S::work_ns, &S::lengths,
               &S::gpu_ns, &S::kernel_counts, &S::prefills, &S::time, &S::sm_active_pct,
               &S::flops_pct, &S::energy_j);
UTILYZE_FIELDS(ClockSums, &S::sm_mhz, &S::memory_mhz, &S::power_w, &S::power_limit_w,
               &S::throttled_pct, &S::throttle_reasons);
UTILYZE_FIELDS(TimeSplit, &S::copies_only_ns, &S::communication_only_ns, &S::kernels_ns,
               &S::communication_ns, &S::startup_idle_ns, &S::idle_before_steady_ns,
               &S::loading_ns);
UTILYZE_FIELDS(Gaps, &S::long_ns, &S::long_count, most(&S::longest_ns), &S::short_ns,
               &S::short_count, &S::avoidable_short_ns, &S::tracing_ns, &S::short_in_graphs_ns,
               &S::in_slow_steps_ns, &S::in_slow_steps_count, most(&S::longest_usual_ns),
               &S::lines_are_sampled);
UTILYZE_FIELDS(WorkTimes, &S::recorded, &S::busy, &S::paused);
UTILYZE_FIELDS(DeviceRow, most(&S::id), &S::name, &S::uuid, &S::host, &S::span_ns, &S::busy_ns,
               &S::paused_ns, &S::kernel_count, &S::time, &S::gaps, &S::set_up_kernels_ns,
               &S::has_steady_state, &S::stalled, &S::has_waits, &S::work_times, &S::usage);
UTILYZE_FIELDS(DeviceSums, &S::row, &S::counters, &S::sampled_pct, most(&S::sm_count_plus_one),
               &S::sms_at_work_pct, &S::sms_ns_by_source, &S::least_ns, &S::least_ns_by_source,
               &S::clocks, &S::long_gap_lines, &S::short_gap_lines, &S::loops, &S::has_edge_pause,
               least(&S::rank_plus_one));
UTILYZE_FIELDS(ProcessTime, &S::span_ns, &S::busy_ns, &S::compute_ns, &S::communication_ns,
               &S::exposed_communication_ns, &S::kernel_count, least(&S::start));
UTILYZE_FIELDS(Bursts, &S::count, &S::requested, &S::cost_ns, &S::attached_cost_ns, &S::wall);
UTILYZE_FIELDS(ProcessRow, most(&S::pid), &S::host, &S::program, &S::job, &S::bursts);
UTILYZE_FIELDS(ProcessSums, &S::row, most(&S::rank_plus_one), &S::lacks_pid, &S::is_incomplete,
               &S::gpus);
UTILYZE_FIELDS(TransferRow, &S::count, &S::total_ns, &S::pageable_count, &S::pageable_ns);
UTILYZE_FIELDS(TransferSums, &S::row, &S::bytes, &S::lacks_bytes);
UTILYZE_FIELDS(LossSums, &S::count, &S::lacks_count);
UTILYZE_FIELDS(NoticeRow, &S::source, &S::code, &S::message, &S::fix);
UTILYZE_FIELDS(NoticeSums, &S::row, &S::device);
UTILYZE_FIELDS(FindingWords, &S::cost_ns, &S::message, &S::source, &S::evidence, &S::next_step,
               &S::lines);
UTILYZE_FIELDS(FindingSums, &S::cost_ns, &S::words);
UTILYZE_FIELDS(JobSums, &S::parts, &S::processes, &S::devices, &S::kernels, &S::lines,
               &S::functions, &S::modules, &S::transfers, &S::losses, &S::notices, &S::findings,
               &S::device_functions, &S::metrics, &S::course, most(&S::world_size),
               &S::is_incomplete, &S::has_stacks, &S::has_stalls, &S::lacks_copies);

#undef UTILYZE_FIELDS

}  // namespace fields
}  // namespace utilyze::analysis
