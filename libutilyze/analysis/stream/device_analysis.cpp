#include "analysis/stream/device_analysis.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "analysis/limits/headroom.h"
#include "analysis/stacks/line_shares.h"
#include "analysis/steps/rated_clock.h"
#include "analysis/steps/steady_state.h"
#include "base/arithmetic.h"
#include "report/demangle.h"
#include "report/short_name.h"
#include "report/units.h"
#include "trace/communication.h"
#include "trace/unit_counters.h"
#include "trace/vocabulary.h"

namespace utilyze::analysis {
namespace {

/// A fused kernel moves more than any one of its parts, as it has the inputs of all of them.
constexpr double kFusedOverLongest = 1.5;
constexpr double kMinDramPctOfARun = 50;
constexpr double kMinShareOfSteps = 0.8;
constexpr double kMinBusyPct = 1;
/// A burst that begins within a loop comes to the start of a step within so many steps.
constexpr std::uint64_t kMaxStepsBeforeTheFirst = 2;

}  // namespace

DeviceAnalysis::DeviceAnalysis(DeviceId id, std::string host, const Device& record,
                               const Options& options, MetricTable& metrics,
                               const Contexts& contexts)
    : limits_(record),
      selection_(options.selection),
      contexts_(contexts),
      stream_(selection_, options.keep_all_steps, rated_tensor_mhz(record.name)),
      counters_(metrics, stream_.mixer, selection_) {
  DeviceRow& row = result_.row;
  row.id = id;
  row.name = std::exchange(limits_.name, is_geforce(record) ? kGeForce : "");
  row.uuid = std::exchange(limits_.uuid, {});
  row.host = std::move(host);
  row.sm_count = record.sm_count;
}

std::uint32_t DeviceAnalysis::add_subject(SubjectResult subject, SubjectInfo info,
                                          ProcessRef process) {
  info.role.owner =
      static_cast<std::uint32_t>(std::ranges::find(owners_, process) - owners_.begin());
  if (info.role.owner == owners_.size()) {
    owners_.push_back(process);
  }
  // An autotuner compiles many kernels of one name, which mostly differ in their registers.
  const std::uint32_t registers =
      subject.shape != nullptr ? subject.shape->registers.value_or(0) : 0;
  const std::uint32_t family =
      families_.try_emplace({info.role.name, registers, info.role.selected}, families_.size())
          .first->second;
  stream_.add_subject(subject.counters.geometry, info.role, family);
  result_.subjects.push_back(std::move(subject));
  infos_.push_back(info);
  return static_cast<std::uint32_t>(infos_.size() - 1);
}

std::uint32_t DeviceAnalysis::add_shape(const Shape& shape, ProcessRef process, bool selected) {
  const auto [entry, is_new] = names_.try_emplace(shape.name);
  if (is_new) {
    const std::string& patterns = selection_.communication;
    const bool communicates =
        is_communication(shape.name, patterns) ||
        (!patterns.empty() && is_communication(demangle(std::string(shape.name)), patterns));
    entry->second = {.kind = communicates ? WorkKind::kCommunication : WorkKind::kCompute,
                     .name = static_cast<std::uint32_t>(names_.size() - 1),
                     .traits = kind_of(shape.name)};
  }
  WorkRole role = entry->second;
  role.selected = selected;
  return add_subject({.shape = &shape, .counters = {geometry_of(shape, limits_)}}, {.role = role},
                     process);
}

std::uint32_t DeviceAnalysis::add_transfer(CopyKind kind, ProcessRef process, bool selected) {
  // Copies to and from the host run on copy engines; the others may run on the SMs.
  const bool on_sms = kind == CopyKind::kUnknown || kind == CopyKind::kDeviceToDevice ||
                      kind == CopyKind::kPeerToPeer;
  return add_subject({.counters = {on_sms ? Geometry{} : Geometry{0, 0, 0, false}}},
                     {kind, {WorkKind::kTransfer, selected}}, process);
}

std::uint32_t DeviceAnalysis::site_of(std::uint32_t subject, ContextId context,
                                      std::uint16_t trace) {
  const auto [entry, is_new] = sites_.try_emplace({context, subject}, sites_.size());
  if (is_new) {
    const StackId stack = contexts_[context].stack;
    stream_.add_site({subject, stacks_.node(stack).line, {stack, trace}});
    result_.in_contexts.push_back({context, subject});
  }
  return entry->second;
}

void DeviceAnalysis::add_work(std::uint32_t subject, const Work& work, const Choice& choice,
                              ContextId context, std::uint16_t trace) {
  const bool selected = infos_[subject].role.selected;
  const std::uint32_t number = context != 0 ? site_of(subject, context, trace) : subject;
  stream_.add_work({work.start, work.end, number, work.stream, selected && choice.continues,
                    work.in_graph, choice.starts_step, context != 0});
  if (!selected) {
    return;
  }
  if (context != 0) {
    ContextWork& sum = result_.in_contexts[number];
    ++sum.count;
    add_to(sum.total_ns, work.end - work.start);
    sum.last_start = std::max(sum.last_start, work.start);
  }
  SubjectResult& result = result_.subjects[subject];
  result.durations.add(work.end - work.start);
  result.first_start = std::min(result.first_start, work.start);
  result.last_start = std::max(result.last_start, work.start);
}

void DeviceAnalysis::add_sample(const Sample& sample) {
  if (std::optional<SampleValues> values = counters_.add_sample(sample)) {
    stream_.add_sample(std::move(*values));
  }
}

void DeviceAnalysis::add_measurement(std::uint32_t subject, const Measurement& measurement) {
  counters_.add_measurement(measurement, result_.subjects[subject].counters);
  result_.row.stalled = true;
}

void DeviceAnalysis::add_host_sample(const HostSample& sample, LaunchSite site) {
  stream_.add_host_sample(sample, site);
  result_.row.has_waits = result_.row.has_waits || sample.waits;
}

void DeviceAnalysis::add_pause(const Pause& pause, bool interrupts, const Extent& selected) {
  if (interrupts) {
    stream_.add_interruption(pause.start, pause.end);
  } else {
    stream_.add_pause(pause.start, pause.end);
  }
  result_.row.work_times.paused.add(selected);
}

void DeviceAnalysis::add_usage(const Extent& times, std::span<const MetricValue> metrics) {
  const auto length = static_cast<double>(times.ns());
  for (const auto& [key, value] : metrics) {
    if (std::isfinite(value) && (key == metric::kBusy || metric::is_named(key))) {
      const double pct = std::clamp(value, 0.0, 100.0);
      result_.row.usage[std::string(key)].add(pct, length);
      result_.course.add(Course::usage_key(key), times.start, times.end, pct, length);
      result_.row.work_times.busy.add(key == metric::kBusy && pct >= kMinBusyPct ? times
                                                                                 : Extent{});
    }
  }
}

void DeviceAnalysis::note_what_is_missing(const TraceFacts& facts) {
  if (facts.in_bursts || facts.lacks_start) {
    stream_.add_interruption(0, 0);
  }
  in_bursts_ = in_bursts_ || facts.in_bursts;
  lacks_start_ = lacks_start_ || facts.lacks_start;
  lacks_allocations_ = lacks_allocations_ || facts.is_excerpt();
}

void DeviceAnalysis::advance(Time horizon) {
  stream_.advance(horizon);
  memory_.advance(horizon);
}

void DeviceAnalysis::close() {
  if (!std::exchange(closed_, true)) {
    stream_.finish();
    memory_.advance(kEndOfTime);
    counters_.start_solving(stream_.ledger.busy_ns(), stream_.clocks.throttling());
  }
}

std::string DeviceAnalysis::label_of(std::uint32_t subject) const {
  if (const Shape* shape = result_.subjects[subject].shape) {
    return short_name(demangle(std::string(shape->name)));
  }
  const CopyKind kind = infos_[subject].copy_kind;
  return kind == CopyKind::kUnknown ? "a memset" : "a " + spaced(name_of(kind)) + " copy";
}

// Exact measurement stalls the program, so the lengths of its steps would not be its own.
std::vector<LoopSummary> DeviceAnalysis::find_loops() const {
  std::vector<LoopSummary> loops;
  const Time end = stream_.ledger.work_until();
  const bool alone = stream_.loop_finders.size() == 1;
  for (const LoopFinder& finder :
       result_.row.stalled ? std::span<const LoopFinder>() : stream_.loop_finders) {
    const LoopContext context{finder.moment(end, stream_.totals_at(end)),
                              rated_tensor_mhz(result_.row.name),
                              alone && !counters_.has_foreign_activity(),
                              selection_.range.empty() &&
                                  (alone || (selection_.pids.empty() && selection_.ranks.empty())),
                              selection_.steps,
                              !lacks_start_};
    std::ranges::move(summarise(finder.loops(), context), std::back_inserter(loops));
  }
  return loops;
}

void DeviceAnalysis::add_elementwise_runs() {
  const std::uint64_t steps = result_.row.has_steady_state ? result_.loops.front().count : 0;
  for (const ElementwiseRuns::Run& run : stream_.elementwise_runs.runs()) {
    if (steps == 0 ||
        static_cast<double>(run.count) < kMinShareOfSteps * static_cast<double>(steps)) {
      continue;
    }
    CounterSums mix;
    ElementwiseRun row{{},
                       run.length,
                       run.count,
                       run.total_ns,
                       whole(static_cast<double>(run.total_ns) -
                             kFusedOverLongest * static_cast<double>(run.longest_pass_ns)),
                       0,
                       run.foreach};
    std::map<std::uint32_t, double> ns_by_line;
    for (std::size_t index = 0; index < run.subjects.size(); ++index) {
      const std::uint32_t subject = run.subjects[index];
      const SubjectResult& member = result_.subjects[subject];
      const double mean_ns = static_cast<double>(member.durations.total()) /
                             static_cast<double>(member.durations.count());
      mix.add(member.counters.sums(mean_ns));
      ns_by_line[run.lines[index]] += mean_ns;
      if (std::string name = label_of(subject);
          std::ranges::find(row.kernels, name) == row.kernels.end()) {
        row.kernels.push_back(std::move(name));
      }
    }
    const auto longest =
        std::ranges::max_element(ns_by_line, {}, [](const auto& line) { return line.second; });
    if (longest->first != 0) {
      row.at = stacks_.places[longest->first];
    }
    row.dram_pct = mix.read().memory_sol().value_or(Value{}).pct;
    if (row.dram_pct >= kMinDramPctOfARun && row.saving_ns > 0) {
      result_.row.elementwise_runs.push_back(std::move(row));
    }
  }
}

bool DeviceAnalysis::includes_startup(const std::vector<LoopSummary>& loops) const {
  if (lacks_start_ || selection_.from_ns || selection_.warm_up_ns > 0 ||
      selection_.warm_up_count > 0 || selection_.steps) {
    return false;
  }
  if (!in_bursts_ || loops.empty()) {
    return !in_bursts_;
  }
  // Bursts hold the start-up only if one of them came before the steady steps.
  const LoopRow& main = loops.front().row;
  return main.warm_up_count > 0 ||
         main.steps.front().start > result_.first_work + kMaxStepsBeforeTheFirst * main.p95_ns;
}

void DeviceAnalysis::add_course() {
  result_.course.add(stream_.course_log.course);
  std::set<LoopKind> kinds;
  for (const LoopRow& loop : result_.loops) {
    if (!kinds.insert(loop.kind).second) {
      continue;
    }
    const std::string key = Course::step_key(loop.kind);
    for (const Step& step : loop.steps) {
      if (step.state == StepState::kSteady || step.state == StepState::kSlow) {
        result_.course.add(key, step.start, step.start, static_cast<double>(step.time.span_ns()),
                           1);
      }
    }
  }
}

void DeviceAnalysis::add_times() {
  DeviceRow& row = result_.row;
  DeviceTime time = stream_.ledger.time(!in_bursts_ && !lacks_start_);
  row.span_ns = time.span_ns;
  row.busy_ns = time.busy_ns;
  row.idle_ns = time.span_ns - time.busy_ns;
  row.paused_ns = time.paused_ns;
  row.time = time.split;

  row.clocks = stream_.clocks.finish(time.busy_ns);
  result_.first_work = time.first_work;
  row.work_times.recorded = {time.first_work, time.first_work + time.span_ns + time.paused_ns};
  auto& [recorded, busy, paused, has_edge_pause] = row.work_times;
  has_edge_pause = paused.end != 0 && (paused.start < recorded.start || paused.end > recorded.end);

  std::vector<LoopSummary> loops = find_loops();
  const SteadyGaps steady =
      steady_gaps(time, stream_.ledger.long_gaps(), loops, includes_startup(loops));
  steady_from_ = steady.steady_from;
  row.gaps = steady.gaps;
  row.time.idle_before_steady_ns = steady.idle_before_steady_ns;
  if (const auto& next = steady.usual.next) {
    row.gaps.waited_for = label_of(next->value);
    row.gaps.waited_for_pct = next->pct;
  }
  if (const auto& range = steady.usual.range) {
    row.gaps.open_range = contexts_.ranges.named[range->value].name;
    row.gaps.open_range_pct = range->pct;
  }
  // Any other program's upload may well be most of its job.
  if (!loops.empty() && steady_from_ != 0 &&
      (loops.front().row.kind == LoopKind::kOptimiserStep ||
       loops.front().row.kind == LoopKind::kRequest)) {
    result_.loaded_at = steady_from_;
    row.time.loading_ns = std::min(whole(loops.front().copies_before), row.time.copies_only_ns);
  }
  for (LoopSummary& loop : loops) {
    loop.row.device = row.id;
    loop.row.main_ns = loop.row.is_main ? row.span_ns : 0;
    loop.row.marker = loop.marker == nullptr ? "" : label_of(loop.marker->subject);
    if (const auto& range = steady.slow.range; range && range->pct >= 50) {
      loop.row.slow.open_range = contexts_.ranges.named[range->value].name;
    }
    row.has_steady_state = row.has_steady_state || loop.row.count > 1;
    result_.loops.push_back(std::move(loop.row));
  }
  add_lines(steady, time.startup_end);

  for (std::size_t owner = 0; owner < owners_.size(); ++owner) {
    ProcessTime& process = time.owners[owner];
    process.device = row.id;
    row.kernel_count += process.kernel_count;
    if (process.busy_ns + process.kernel_count > 0) {
      result_.processes.emplace_back(owners_[owner], process);
    }
  }
}

void DeviceAnalysis::add_lines(const SteadyGaps& steady, Time startup_end) {
  DeviceRow& row = result_.row;
  const TimeLedger& ledger = stream_.ledger;
  row.gaps.long_lines = largest_lines(stacks_, steady.usual.by_stack);
  row.gaps.lines_are_sampled = steady.usual.sampled_ns > steady.usual.ns / 2;
  row.gaps.short_lines = largest_lines(stacks_, ledger.short_gaps_by_stack());
  std::vector<LineShare> slow_lines;
  for (LoopRow& loop : result_.loops) {
    if (loop.is_main && !loop.slow.numbers.empty()) {
      slow_lines = loop.slow.lines = slow_step_lines(stacks_, steady, loop);
      loop.slow.lines_are_sampled = steady.slow.sampled_ns > steady.slow.ns / 2;
    }
  }
  row.syncs = recurring_syncs(stacks_, ledger.charges(),
                              steady_from_ != 0 ? steady_from_ : startup_end, slow_lines);
  if (memory_.peak_bytes() > 0 && !lacks_allocations_) {
    row.memory = {memory_.peak_bytes(), memory_.peak_time(),
                  largest_lines(stacks_, memory_.held_at_peak())};
    result_.held_at_peak = memory_.held_at_peak();
  }
  result_.idle = ledger.charges().idle();
  result_.startup_idle = steady.startup;
}

void DeviceAnalysis::add_counters() {
  DeviceRow& row = result_.row;
  SolvedSamples solved = counters_.solve(row.busy_ns);
  row.sampled_pct = solved.sampled_pct;
  row.doubts = solved.doubts;
  if (solved.overflowed) {
    result_.notices.push_back({std::string(source::kCounters), "too_many_shapes",
                               "There are too many different kernels to use every sample, so the "
                               "later ones may lack counters.",
                               "Record a shorter window with UTILYZE_DURATION.", std::nullopt});
  }
  for (std::size_t subject = 0; subject < solved.estimates.size(); ++subject) {
    result_.subjects[subject].counters.sampled = std::move(solved.estimates[subject]);
  }
  std::vector<SubjectWork> work;
  work.reserve(result_.subjects.size());
  for (const SubjectResult& subject : result_.subjects) {
    work.push_back({&subject.counters, subject.shape != nullptr, subject.durations.count(),
                    subject.durations.total()});
  }
  row.counters = counters_.of_device(work, row);
  row.counter_sums = {row.counters, counters_.metrics().keys(), static_cast<double>(row.span_ns)};
  row.means = counters_.means();
  if (row.stalled) {
    result_.notices.push_back(
        {std::string(source::kCounters), "exact_timing",
         "Measuring launches exactly stalls the program, so the GPU looks more idle than it is.",
         "Take busy and idle times from a sampled run.", std::nullopt});
  }
}

void DeviceAnalysis::add_assessments() {
  Headroom headroom;
  for (std::uint32_t number = 0; number < infos_.size(); ++number) {
    SubjectResult& subject = result_.subjects[number];
    if (subject.durations.count() == 0) {
      continue;
    }
    subject.charged = stream_.early_starts.charged(number, subject.durations);
    const auto total_ns = static_cast<double>(subject.durations.total());
    const auto charged_ns = static_cast<double>(subject.charged_ns());
    switch (infos_[number].role.kind) {
      case WorkKind::kTransfer:
        headroom.add_transfer(infos_[number].copy_kind, subject.counters, total_ns);
        break;
      case WorkKind::kCommunication:
        subject.assessment.bottleneck = Bottleneck::kCommunication;
        headroom.add_communication(subject.counters, charged_ns);
        break;
      case WorkKind::kCompute:
        subject.assessment =
            assess(*subject.shape, subject.counters, counters_.metrics(), charged_ns);
        headroom.add_kernel(subject.counters, subject.assessment, charged_ns);
        break;
    }
  }
  const DeviceHeadroom found = headroom.of_device(result_.row, !counters_.has_foreign_activity());
  result_.row.time = found.time;
  result_.row.ceiling = found.ceiling;
  for (SubjectResult& subject : result_.subjects) {
    subject.assessment.savings = found.winnable(subject.assessment.savings);
    // What runs only in set-up, as an autotuner's trials do, is not worth tuning.
    if (subject.shape != nullptr && subject.last_start < steady_from_) {
      subject.assessment.savings = {};
      add_to(result_.row.set_up_kernels_ns, subject.charged_ns());
    }
  }
}

void DeviceAnalysis::add_stalls() {
  result_.stalls = stalls_.finish();
  if (result_.stalls.cut_by_selection) {
    result_.notices.push_back(
        {std::string(source::kCounters), "stalls_left_out",
         "Stalls are recorded for about 2 s at a time. Those of a kernel are left out wherever "
         "that time also holds launches of it that are not selected.",
         "Select a longer time, or everything.", std::nullopt});
  }
  if (result_.stalls.overflowed) {
    result_.notices.push_back({std::string(source::kCounters), "too_many_stalls",
                               "The stalls name too many kernels and lines to keep.",
                               "Select a shorter time with --from and --until.", std::nullopt});
  }
}

std::optional<DeviceResult> DeviceAnalysis::finish() {
  if (std::exchange(finished_, true) || !selection_.has_device(id())) {
    return std::nullopt;
  }
  close();
  add_times();
  add_course();
  add_counters();
  add_assessments();
  add_elementwise_runs();
  add_stalls();
  for (NoticeRow& notice : result_.notices) {
    notice.device = id();
  }
  return std::move(result_);
}

}  // namespace utilyze::analysis
