#include "report/conclusions.h"

#include <fmt/format.h>

#include <algorithm>

#include "trace/vocabulary.h"

namespace utilyze {
namespace {

void add_notice(Profile& profile, const DeviceRow& device, std::string_view source,
                const char* code, std::string message, const char* fix) {
  profile.notices.push_back({std::string(source), code, std::move(message), fix, device.id});
}

/// Fits the sums of a GPU's parts into the time from its first work to its last. What lies between
/// two parts was idle if `is_seamless`. They may come from a file, so nothing is taken to be
/// consistent.
void join_parts(DeviceRow& row, bool is_seamless) {
  const std::uint64_t extent_ns = row.work_times.recorded.ns();
  row.span_ns = std::min(row.span_ns, extent_ns);
  const std::uint64_t rest_ns = extent_ns - row.span_ns;
  const std::uint64_t seams_ns = is_seamless ? rest_ns - std::min(row.paused_ns, rest_ns) : 0;
  row.paused_ns = rest_ns - seams_ns;
  row.span_ns += seams_ns;
  row.busy_ns = std::min(row.busy_ns, row.span_ns);
  row.idle_ns = row.span_ns - row.busy_ns;

  TimeSplit& time = row.time;
  time.kernels_ns = std::min(time.kernels_ns, row.busy_ns);
  time.sms_at_work_ns = std::min(time.sms_at_work_ns, std::optional(time.kernels_ns));
  time.communication_only_ns = std::min(time.communication_only_ns, row.busy_ns - time.kernels_ns);
  time.copies_only_ns = row.busy_ns - time.kernels_ns - time.communication_only_ns;
  time.startup_idle_ns = std::min(time.startup_idle_ns, row.idle_ns);

  Gaps& gaps = row.gaps;
  add_to(gaps.long_ns, seams_ns);
  gaps.long_ns = std::min(gaps.long_ns, row.idle_ns);
  gaps.avoidable_short_ns = std::min(gaps.avoidable_short_ns, row.idle_ns);
  gaps.in_slow_steps_ns = std::min(gaps.in_slow_steps_ns, gaps.long_ns);
  gaps.in_slow_steps_count = std::min(gaps.in_slow_steps_count, gaps.long_count);
}

void add_counters(Profile& profile, DeviceRow& device) {
  const std::uint64_t parts_ns = device.span_ns;
  if (profile.recording.has_summary) {
    const Recording& recording = profile.recording;
    device.is_summarised_apart = device.has_overlapping_parts();
    join_parts(device,
               !recording.has_gaps && recording.bursts == 0 && !device.work_times.has_edge_pause);
  }
  device.fit_startup();
  if (device.is_summarised_apart) {
    add_notice(profile, device, source::kSelection, "summarised_apart",
               "Processes that share this GPU were summarised apart, so its busy time is only an "
               "upper bound, and its own counters are unknown.",
               "Summarise the traces of one GPU together.");
    return;
  }
  // The GPU was idle between the parts.
  const double part = parts_ns == device.span_ns ? 1 : share(parts_ns, device.span_ns) / 100;
  const Counters of_parts = device.counter_sums.read(profile.metrics, kEnoughForAGpu);
  device.counters = Counters().with_means(device.means);
  for (const std::string& key : profile.metrics) {
    if (std::optional<Value> value = of_parts[key]) {
      value->pct = std::min(value->pct * part, 100.0);
      device.counters.set(key, value);
    }
  }
}

void add_steady_counters(const Profile& profile, DeviceRow& device) {
  const CounterSums& sums = device.time.startup.counter_sums;
  const Counters of_startup = sums.read(profile.metrics, {.min_share = 0.5, .max_error = 100});
  const auto steady_ns = static_cast<double>(device.steady_span_ns());
  const double of_span = share(device.span_ns, steady_ns) / 100;
  const double of_sums = share(sums.ns(), steady_ns) / 100;
  for (const std::string& key : profile.metrics) {
    std::optional<Value> value = steady_ns > 0 ? device.counters[key] : std::nullopt;
    if (!value) {
      continue;
    }
    Value part = of_startup[key].value_or(Value{100, Source::kBound});
    if (part.source == Source::kBound && value->source != Source::kBound) {
      part = {part.pct / 2, Source::kSampled, part.pct / 2};
    }
    value->pct = std::clamp(of_span * value->pct - of_sums * part.pct, 0.0, 100.0);
    if (value->error) {
      value->error = std::min(of_span * *value->error + of_sums * part.error.value_or(0), 100.0);
    }
    device.steady_counters.set(key, value);
  }
}

void complete_ceiling(DeviceRow& device) {
  const std::uint64_t busy_ns = device.busy_ns - device.time.startup.busy_ns();
  if (!device.ceiling || std::min(device.ceiling->least_ns, busy_ns) == 0) {
    device.ceiling.reset();
    return;
  }
  Ceiling& ceiling = *device.ceiling;
  ceiling.least_ns = std::min(ceiling.least_ns, busy_ns);
  const auto over_least = [&](std::uint64_t ns) {
    return static_cast<double>(ns) / static_cast<double>(ceiling.least_ns);
  };
  // Tracing's part of the gaps is no time that the program could win.
  const std::uint64_t steady_ns = device.steady_span_ns();
  ceiling.speedup = over_least(
      device.stalled ? busy_ns : steady_ns - std::min(device.gaps.tracing_ns, steady_ns - busy_ns));
  const auto at_best = [&](const std::optional<Value>& now) {
    return now ? std::optional(std::min(now->pct * over_least(steady_ns), 100.0)) : std::nullopt;
  };
  ceiling.compute_sol_pct = at_best(device.steady_counters.compute_sol());
  ceiling.memory_sol_pct = at_best(device.steady_counters.memory_sol());
}

void add_notes_on_samples(Profile& profile, const DeviceRow& device) {
  constexpr double kNoteworthyCoverage = 0.95;
  constexpr double kNoteworthyCrowded = 0.25;
  constexpr double kNoteworthy = 0.05;
  const auto note = [&](bool holds, const char* code, fmt::format_string<std::uint64_t> words,
                        double part, const char* fix) {
    if (holds) {
      add_notice(profile, device, source::kCounters, code, fmt::format(words, whole(100 * part)),
                 fix);
    }
  };
  const double covered = device.sampled_pct.value_or(100) / 100;
  const auto [foreign, crowded, pooled, without_units] = device.doubts;
  note(covered < kNoteworthyCoverage, "sample_gaps",
       "Samples cover {}% of the busy time; the rest is unknown, not idle.", covered, "");
  note(foreign > SampleDoubts::kMaxForeign, "foreign_activity",
       "At least {}% of the sampled activity is not from work in this trace, but probably from "
       "another process. The GPU's counters include it; kernels get only bounds.",
       foreign,
       "Record with the GPU to yourself, or report on all its processes' traces together.");
  note(crowded >= kNoteworthyCrowded, "crowded",
       "{}% of the kernels' time was spent competing with other streams for the SMs. Those "
       "kernels' own counters are rough, or left out; the GPU's are not affected.",
       crowded, "UTILYZE_COUNTERS=exact measures kernels one at a time.");
  note(pooled >= kNoteworthy, "pooled_shapes",
       "{}% of the kernels' time is in shapes that ran too briefly to be solved alone. Each gets "
       "the counters of its kernel's shapes of about that size.",
       pooled, "UTILYZE_COUNTERS=exact measures every shape.");
  note(without_units >= kNoteworthy, "unit_gaps",
       "{}% of the kernels' time lacks the unit counters, which only some samples have. A limit in "
       "caches, shared memory, atomics or FP64 goes unseen there.",
       without_units,
       "Record that part alone, or name the counters that you need in UTILYZE_METRICS.");
}

/// A step's transfers take about the same time in each, so what it has beyond them is waiting.
void add_waiting(const Profile& profile, LoopRow& loop) {
  const DeviceRow* device = profile.device(loop.device);
  if (device == nullptr || !device->time.waiting_ns || !loop.has_all_work) {
    return;
  }
  const TimeSplit& time = device->time;
  const std::uint64_t transfer_ns = time.communication_only_ns -
                                    time.startup.communication_only_ns -
                                    (*time.waiting_ns - time.startup.waiting_ns);
  const double for_each_kernel_ns =
      share(transfer_ns, time.kernels_ns - time.startup.kernels_ns) / 100;
  const std::uint64_t own_ns =
      loop.time.kernels_ns > 0
          ? whole(for_each_kernel_ns * static_cast<double>(loop.time.kernels_ns))
          : whole(share(transfer_ns, device->steady_span_ns()) / 100 *
                  static_cast<double>(loop.time.span_ns()));
  loop.time.waiting_ns =
      loop.time.communication_only_ns - std::min(own_ns, loop.time.communication_only_ns);
}

/// A job loads its data before it works and may linger afterwards, which only NVML can tell.
std::uint64_t job_ns_of(const DeviceRow& device, const Recording& recording) {
  std::uint64_t from_first_to_last = device.span_ns;
  add_to(from_first_to_last, device.paused_ns);
  if (!recording.is_scaled) {
    return from_first_to_last;
  }
  Extent job = device.work_times.recorded;
  job.add(device.usage.contains(metric::kBusy) ? device.work_times.busy : device.work_times.paused);
  return std::max(job.ns(), from_first_to_last);
}

void add_bursts(const Bursts& bursts, Recording& recording) {
  if (bursts.count == 0) {
    return;
  }
  recording.is_excerpt = true;
  recording.bursts = std::max(recording.bursts, bursts.count);
  recording.is_scaled = recording.is_scaled || bursts.count > bursts.requested;
  const double of_bursts = share(bursts.cost_ns, bursts.wall.ns());
  const double attached = share(bursts.attached_cost_ns, bursts.wall.ns());
  if (of_bursts + attached > recording.burst_overhead_pct + recording.attached_overhead_pct) {
    recording.burst_overhead_pct = of_bursts;
    recording.attached_overhead_pct = attached;
  }
}

void add_coverage(Profile& profile) {
  Recording& recording = profile.recording;
  Mean scale;
  Mean recorded_pct;
  for (DeviceRow& device : profile.devices) {
    device.job_ns = job_ns_of(device, recording);
    scale.add(device.scale(), static_cast<double>(device.busy_ns));
    recorded_pct.add(device.recorded_pct().value_or(0),
                     device.span_ns > 0 ? static_cast<double>(device.job_ns) : 0);
  }
  recording.scale = recording.is_scaled ? scale.value().value_or(1) : 1;
  recording.recorded_pct = recorded_pct.value();
}

}  // namespace

// A finding's share is the mean of all GPUs, so only the highest ceiling must allow for it.
void allow_gain(Profile& profile, double share_pct) {
  constexpr double kLeastShareLeft = 0.01;
  const double speedup = 1 / std::max(1 - share_pct / 100, kLeastShareLeft);
  const auto speedup_of = [](const DeviceRow& device) {
    return device.ceiling ? device.ceiling->speedup : 0;
  };
  const auto highest = std::ranges::max_element(profile.devices, {}, speedup_of);
  const double now = highest == profile.devices.end() ? 0 : speedup_of(*highest);
  for (DeviceRow& device : profile.devices) {
    if (std::optional<Ceiling>& ceiling = device.ceiling; ceiling && now < speedup) {
      ceiling->least_ns =
          std::max<std::uint64_t>(whole(static_cast<double>(ceiling->least_ns) * now / speedup), 1);
      complete_ceiling(device);
    }
  }
}

void draw_conclusions(Profile& profile) {
  add_bursts(profile.bursts, profile.recording);
  for (const ProcessRow& process : profile.processes) {
    add_bursts(process.bursts, profile.recording);
  }
  for (DeviceRow& device : profile.devices) {
    add_counters(profile, device);
    add_steady_counters(profile, device);
    complete_ceiling(device);
    add_notes_on_samples(profile, device);
  }
  for (LoopRow& loop : profile.loops) {
    add_waiting(profile, loop);
  }
  add_coverage(profile);
}

}  // namespace utilyze
