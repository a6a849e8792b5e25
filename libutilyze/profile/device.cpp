#include "profile/device.h"

#include <tuple>

namespace utilyze {
namespace {

/// Of two names that each go with a share of the gaps, the one with more of their time stays.
void add_common(std::string& name, double& pct, const std::string& other, double its_pct,
                Weights weights) {
  const double own_part = weights.mean(pct, 0.0);
  const double other_part = weights.mean(0.0, its_pct);
  pct = name == other ? own_part + other_part : std::max(own_part, other_part);
  name = other_part > own_part ? other : name;
}

void add_hold_up(HoldUp& sum, const HoldUp& more) {
  sum.thread = more.ns > sum.ns ? more.thread : sum.thread;
  add_members(sum, more, &HoldUp::ns, &HoldUp::usual_ns);
  add_shares(sum.lines, more.lines);
}

void add_gaps(Gaps& sum, const Gaps& more) {
  const auto usual_ns = [](const Gaps& gaps) {
    return gaps.long_ns - std::min(gaps.in_slow_steps_ns, gaps.long_ns);
  };
  const Weights weights{usual_ns(sum), usual_ns(more)};
  add_common(sum.waited_for, sum.waited_for_pct, more.waited_for, more.waited_for_pct, weights);
  add_common(sum.open_range, sum.open_range_pct, more.open_range, more.open_range_pct, weights);
  sum.lines_are_sampled =
      weights.other > weights.own ? more.lines_are_sampled : sum.lines_are_sampled;
  add_members(sum, more, &Gaps::long_ns, &Gaps::long_count, &Gaps::short_ns, &Gaps::short_count,
              &Gaps::avoidable_short_ns, &Gaps::tracing_ns, &Gaps::short_in_graphs_ns,
              &Gaps::in_slow_steps_ns, &Gaps::in_slow_steps_count);
  for (const auto longest :
       {&Gaps::longest_steady_ns, &Gaps::longest_ns, &Gaps::longest_usual_ns}) {
    sum.*longest = std::max(sum.*longest, more.*longest);
  }
  add_shares(sum.long_lines, more.long_lines);
  add_shares(sum.short_lines, more.short_lines);
  add_hold_up(sum.gil, more.gil);
  add_hold_up(sum.collection, more.collection);
}

/// Where the SMs' use is unknown, they may have worked throughout.
TimeSplit with_sms(TimeSplit time) {
  if (!time.sms_at_work_ns) {
    time.sms_at_work_ns = time.kernels_ns;
    time.source.add(Source::kBound, static_cast<double>(time.kernels_ns));
  }
  return time;
}

void add_split(TimeSplit& sum, TimeSplit more) {
  if (sum.sms_at_work_ns || more.sms_at_work_ns) {
    sum = with_sms(sum);
    more = with_sms(more);
    add_known(sum.sms_at_work_ns, more.sms_at_work_ns);
    sum.source.add(more.source);
  }
  add_members(sum, more, &TimeSplit::copies_only_ns, &TimeSplit::communication_only_ns,
              &TimeSplit::kernels_ns, &TimeSplit::communication_ns, &TimeSplit::startup_idle_ns);
  if (more.waiting_ns) {
    add_known(sum.waiting_ns = sum.waiting_ns.value_or(0), more.waiting_ns);
  }
  add_members(sum.startup, more.startup, &Startup::waiting_ns, &Startup::idle_ns,
              &Startup::compiling_idle_ns, &Startup::copies_only_ns,
              &Startup::communication_only_ns, &Startup::kernels_ns, &Startup::sms_at_work_ns);
  sum.startup.counter_sums.add(more.startup.counter_sums);
}

/// Where nothing shows how fast the work could be, it needs all its time.
Ceiling ceiling_of(const DeviceRow& device) {
  Ceiling unknown{device.busy_ns};
  unknown.source.add(Source::kBound, static_cast<double>(device.time.kernels_ns));
  return device.ceiling.value_or(unknown);
}

void add_clocks(Clocks& sum, const Clocks& more, Weights weights) {
  for (const auto part : {&Clocks::sm_mhz, &Clocks::memory_mhz, &Clocks::power_w,
                          &Clocks::power_limit_w, &Clocks::throttled_pct}) {
    sum.*part = weights.mean(sum.*part, more.*part);
  }
  add_rows(sum.throttle_reasons, more.throttle_reasons, std::identity(), [](auto&, const auto&) {});
}

void add_habits(DeviceRow& sum, const DeviceRow& more) {
  add_rows(
      sum.syncs, more.syncs, [](const HostSync& sync) { return std::tie(sync.at, sync.callee); },
      [](HostSync& sync, const HostSync& other) {
        add_members(sync, other, &HostSync::count, &HostSync::wait_ns, &HostSync::cost_ns);
      });
  keep_largest(sum.syncs, &HostSync::cost_ns);
  add_rows(
      sum.elementwise_runs, more.elementwise_runs,
      [](const ElementwiseRun& run) { return std::tie(run.length, run.kernels, run.at); },
      [](ElementwiseRun& run, const ElementwiseRun& other) {
        run.dram_pct = Weights{run.total_ns, other.total_ns}.mean(run.dram_pct, other.dram_pct);
        add_members(run, other, &ElementwiseRun::count, &ElementwiseRun::total_ns,
                    &ElementwiseRun::saving_ns);
      });
  constexpr std::size_t kMaxRuns = 256;
  keep_largest(sum.elementwise_runs, &ElementwiseRun::saving_ns, kMaxRuns);
}

}  // namespace

void add_compilations(std::vector<Compilation>& sums, const std::vector<Compilation>& more) {
  constexpr std::size_t kMaxRows = 64;
  add_rows(
      sums, more, [](const Compilation& row) { return std::tie(row.kind, row.at); },
      [](Compilation& sum, const Compilation& row) {
        add_members(sum, row, &Compilation::count, &Compilation::total_ns, &Compilation::late_count,
                    &Compilation::late_ns, &Compilation::late_startup_ns);
      });
  keep_largest(sums, &Compilation::total_ns, kMaxRows);
}

void DeviceRow::add(const DeviceRow& more) {
  const Weights by_busy_time{busy_ns, more.busy_ns};
  if (sampled_pct || more.sampled_pct) {
    sampled_pct = by_busy_time.mean(sampled_pct.value_or(0), more.sampled_pct.value_or(0));
  }
  for (const auto part : {&SampleDoubts::foreign, &SampleDoubts::crowded, &SampleDoubts::pooled,
                          &SampleDoubts::without_units}) {
    doubts.*part = by_busy_time.mean(doubts.*part, more.doubts.*part);
  }
  if (more.clocks) {
    add_clocks(clocks ? *clocks : clocks.emplace(), *more.clocks, by_busy_time);
  }
  if (ceiling || more.ceiling) {
    ceiling = ceiling_of(*this);
    add_to(ceiling->least_ns, ceiling_of(more).least_ns);
    ceiling->source.add(ceiling_of(more).source);
  }
  add_members(*this, more, &DeviceRow::span_ns, &DeviceRow::busy_ns, &DeviceRow::idle_ns,
              &DeviceRow::paused_ns, &DeviceRow::kernel_count);
  counter_sums.add(more.counter_sums);
  add_means(means, more.means);
  add_means(usage, more.usage);
  launch_call_ns.add(more.launch_call_ns);
  reading_ns = std::max(reading_ns, more.reading_ns);
  sm_count = std::max(sm_count, more.sm_count);
  add_split(time, more.time);
  add_gaps(gaps, more.gaps);
  add_habits(*this, more);
  for (const auto flag :
       {&DeviceRow::has_steady_state, &DeviceRow::stalled, &DeviceRow::has_waits}) {
    this->*flag = this->*flag || more.*flag;
  }
  for (const auto part : {&WorkTimes::recorded, &WorkTimes::busy, &WorkTimes::paused}) {
    (work_times.*part).add(more.work_times.*part);
  }
  work_times.has_edge_pause = work_times.has_edge_pause || more.work_times.has_edge_pause;
  add_compilations(compilations, more.compilations);
  compute_major = std::max(compute_major, more.compute_major);
  growth = growth ? growth : more.growth;
  failure = more.failure ? more.failure : failure;
  // What one part allocated, another may have freed.
  memory.reset();
  tensors.reset();
}

void DeviceRow::fit_startup() {
  Startup& startup = time.startup;
  const auto fit = [](std::uint64_t& part, std::uint64_t all) { part = std::min(part, all); };
  fit(startup.idle_ns, idle_ns);
  fit(startup.compiling_idle_ns, startup.idle_ns);
  fit(startup.kernels_ns, std::min(time.kernels_ns, busy_ns));
  fit(startup.communication_only_ns,
      std::min(time.communication_only_ns, busy_ns - startup.kernels_ns));
  fit(startup.copies_only_ns,
      std::min(time.copies_only_ns, busy_ns - startup.kernels_ns - startup.communication_only_ns));
  if (time.waiting_ns) {
    fit(*time.waiting_ns, time.communication_only_ns);
    fit(startup.waiting_ns, std::min(*time.waiting_ns, startup.communication_only_ns));
    fit(*time.waiting_ns,
        startup.waiting_ns + time.communication_only_ns - startup.communication_only_ns);
  }
  const std::uint64_t at_work = std::min(time.sms_at_work_ns.value_or(0), time.kernels_ns);
  fit(startup.sms_at_work_ns, std::min(startup.kernels_ns, at_work));
  startup.sms_at_work_ns = std::max(
      startup.sms_at_work_ns, at_work - std::min(time.kernels_ns - startup.kernels_ns, at_work));
}

DeviceRow DeviceRow::after_startup() const {
  const Startup& startup = time.startup;
  DeviceRow row = *this;
  row.span_ns = steady_span_ns() + doubtful_startup_ns();
  row.busy_ns -= startup.busy_ns();
  row.idle_ns = row.span_ns - row.busy_ns;
  row.time.copies_only_ns -= startup.copies_only_ns;
  row.time.communication_only_ns -= startup.communication_only_ns;
  row.time.kernels_ns -= startup.kernels_ns;
  if (row.time.sms_at_work_ns) {
    *row.time.sms_at_work_ns -= startup.sms_at_work_ns;
  }
  if (row.time.waiting_ns) {
    *row.time.waiting_ns -= startup.waiting_ns;
  }
  row.time.startup = {};
  return row;
}

}  // namespace utilyze
