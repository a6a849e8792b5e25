#include "analysis/steps/loop_summary.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <limits>
#include <span>

#include "base/arithmetic.h"
#include "trace/tracing_cost.h"

namespace utilyze::analysis {
namespace {

/// A leading step that takes this much longer than the median is part of the warm-up.
constexpr double kWarmUpRatio = 1.25;
// A slow step takes both this many times the median, and this many spreads more than it.
constexpr double kSlowRatio = 1.5;
constexpr double kSlowSpreads = 6;
/// If more of the steps than this are slow, it is how the program usually runs.
constexpr double kMaxSlowShare = 0.2;
/// A typical step differs from the median by no more than this share, if there are such steps.
constexpr double kTypicalTolerance = 0.1;
/// A compilation within this share of the steps is still part of the warm-up.
constexpr double kMaxWarmUpShare = 0.25;
constexpr std::size_t kMaxGraphs = 64;
/// The recorded times of work are themselves uncertain by this share.
constexpr double kLeastTracingError = 0.01;
constexpr double kMinSampledShare = 0.5;
/// With more of the products' time than this unknown, operators do not give a step's FLOPs.
constexpr double kMaxUnknownProductsPct = 2;
/// NVML gives power as a mean over the last second, which at first still holds the start-up.
constexpr Time kPowerLagNs = 1'000'000'000;

struct Timed {
  Interval interval;
  StepState state = StepState::kSteady;

  [[nodiscard]] double ns() const {
    return static_cast<double>(interval.ns) - interval.totals.paused;
  }
  [[nodiscard]] bool is_timed() const {
    return state == StepState::kSteady || state == StepState::kSlow;
  }
};

template <class Get>
std::vector<double> timed_values(const std::vector<Timed>& steps, const Get& get) {
  std::vector<double> values;
  for (const Timed& step : steps) {
    if (step.is_timed()) {
      values.push_back(std::invoke(get, step));
    }
  }
  return values;
}

double spread_of(std::vector<double> values, double median) {
  for (double& value : values) {
    value = std::abs(value - median);
  }
  return median_of(std::move(values));
}

/// The launches with which the steps of `outer` begin; empty unless all are known.
std::vector<std::uint64_t> marks_of(const Recurrence* outer) {
  std::vector<std::uint64_t> marks;
  if (outer != nullptr && outer->is_complete()) {
    std::ranges::transform(outer->intervals(), std::back_inserter(marks), &Interval::first_launch);
    marks.push_back(outer->last_launch());
  }
  return marks;
}

/// A request's first pass through the model is its prefill, although it launches much like a token.
std::uint64_t lead_in_of(const Loop& loop) {
  return loop.kind == LoopKind::kToken ? whole(loop.marks.launches / 2) : 0;
}

std::vector<Timed> classify(const Loop& loop) {
  const std::vector<std::uint64_t> outer = marks_of(loop.outer);
  std::vector<Timed> steps;
  // Only kernels can mark the passes of a loop while it does something else.
  const bool is_told_by_launches = (loop.outer != nullptr || loop.kind == LoopKind::kToken) &&
                                   (outer.empty() || loop.marks.source == StepSource::kKernels);
  for (Interval interval : loop.marks.recurrence->intervals()) {
    if (loop.kind == LoopKind::kPrefill &&
        std::exchange(interval.number, interval.number / 2 + 1) % 2 == 0) {
      continue;  // It lies between two.
    }
    const std::uint64_t from =
        interval.first_launch - std::min(interval.first_launch, lead_in_of(loop));
    const auto next = std::ranges::upper_bound(outer, from);
    const bool boundary =
        (next != outer.end() && *next <= interval.first_launch + interval.launches) ||
        (is_told_by_launches && !loop.marks.is_regular(interval));
    steps.push_back({interval, boundary ? StepState::kBoundary : StepState::kSteady});
  }
  if (loop.last && loop.last_is_whole) {
    steps.push_back({*loop.last});
  }
  // If nearly every step has a pause, those that lack no launches are timed without it.
  const bool enough_whole = std::ranges::count_if(steps, [](const Timed& step) {
                              return step.interval.totals.paused == 0;
                            }) >= 2;
  for (Timed& step : steps) {
    // Marks still time a step that lacks some work, but not one that lacks all of its own.
    const double most_missing = loop.marks.source == StepSource::kNvtx ? step.ns() / 2 : 0;
    if (step.interval.is_interrupted || step.interval.totals.missing > most_missing ||
        (step.interval.totals.paused > 0 &&
         (enough_whole || !loop.marks.is_regular(step.interval)))) {
      step.state = StepState::kPaused;
    }
  }
  return steps;
}

void mark_warm_up(const Loop& loop, std::vector<Timed>& steps) {
  const std::vector<double> lengths = timed_values(steps, &Timed::ns);
  if (lengths.size() < 2) {
    return;
  }
  // Of two steps, the second is all that there is to go by.
  const double median = lengths.size() == 2 ? lengths.back() : median_of(lengths);
  const double limit =
      std::max(kWarmUpRatio * median,
               lengths.size() == 2 ? 0 : median + kSlowSpreads / 2 * spread_of(lengths, median));
  // The first optimiser's step in a profiler's trace began before the trace did.
  std::uint64_t known_until = loop.marks.source == StepSource::kFramework ? 1 : 0;
  for (const Timed& step : steps) {
    if (step.interval.totals.compiling > median &&
        static_cast<double>(step.interval.number) <= kMaxWarmUpShare * loop.marks.marks()) {
      known_until = step.interval.number;
    }
  }
  for (Timed& step : std::span(steps).first(steps.size() / 2)) {
    const bool set_up = step.interval.number <= known_until ||
                        (loop.marks.is_regular() && !loop.marks.is_regular(step.interval));
    const bool ends_a_burst = step.interval.is_interrupted && step.interval.totals.paused > 0;
    if (ends_a_burst || (step.is_timed() && step.ns() <= limit && !set_up)) {
      break;
    }
    step.state = step.is_timed() ? StepState::kWarmUp : step.state;
  }
}

StepSplit split_of(const Totals& totals, double ns, const LoopContext& context) {
  return {whole(context.all_work_counts ? ns - totals.busy - totals.missing : totals.idle),
          whole(totals.copies_only()), whole(totals.kernels - totals.compute),
          whole(totals.compute), whole(totals.missing)};
}

/// Tells slow steps from the rest, by what a typical step has for each of its launches.
class SlowTest {
 public:
  SlowTest(const Loop& loop, const LoopRow& row, const std::vector<Timed>& steps)
      : loop_(loop),
        median_(static_cast<double>(row.median_ns)),
        limit_(std::max(kSlowRatio * median_,
                        median_ + kSlowSpreads * static_cast<double>(row.spread_ns))),
        launches_(std::max(static_cast<double>(row.kernel_count), 1.0)),
        idle_(median_of(
            timed_values(steps, [](const Timed& step) { return step.interval.totals.idle; }))),
        copies_(median_of(
            timed_values(steps, [](const Timed& step) { return copies_of(step.interval); }))) {}

  /// A step that is long only because its input is large is not slow.
  [[nodiscard]] bool is_slow(const Timed& step) const {
    const bool other_work = loop_.marks.is_regular() &&
                            static_cast<double>(step.interval.launches) > launches_ &&
                            !loop_.marks.is_regular(step.interval);
    const bool waits =
        excess_idle(step.interval) + excess_copies(step.interval) >= (step.ns() - median_) / 2;
    return step.ns() > limit_ && (waits || (other_work && step.state != StepState::kLast));
  }

  void add(const Interval& interval, SlowSteps& slow) const {
    ++slow.count;
    slow.numbers.push_back(interval.number);
    slow.longest_ns = std::max(slow.longest_ns, interval.ns);
    slow.excess_ns += whole(static_cast<double>(interval.ns) - median_);
    slow.idle_ns += whole(interval.totals.idle - idle_);
    slow.copies_ns += whole(copies_of(interval) - copies_);
    slow.kernel_count += whole(static_cast<double>(interval.launches) - launches_);
  }

 private:
  static double copies_of(const Interval& interval) { return interval.totals.copies_only(); }
  [[nodiscard]] double size_of(const Interval& interval) const {
    return std::max(static_cast<double>(interval.launches) / launches_, 1.0);
  }
  [[nodiscard]] double excess_idle(const Interval& interval) const {
    return interval.totals.idle - idle_ * size_of(interval);
  }
  [[nodiscard]] double excess_copies(const Interval& interval) const {
    return copies_of(interval) - copies_ * size_of(interval);
  }

  const Loop& loop_;
  double median_;
  double limit_;
  double launches_;
  double idle_;
  double copies_;
};

/// `others` are the long steps that the sample left out.
void find_slow_steps(const Loop& loop, std::vector<Timed>& steps, const std::vector<Timed>& others,
                     LoopSummary& summary) {
  const SlowTest test(loop, summary.row, steps);
  // Kernels after the last step are not part of it, so they must not make it slow.
  const auto is_slow = [&](const Timed& step) {
    const bool just_the_step =
        step.state == StepState::kLast &&
        loop.marks.launches * 1.1 >= static_cast<double>(step.interval.launches);
    return (step.is_timed() || just_the_step) && test.is_slow(step);
  };
  const auto count = static_cast<double>(std::ranges::count_if(steps, is_slow));
  if (steps.size() < 3 ||
      count > std::max(kMaxSlowShare * static_cast<double>(steps.size()), 1.0)) {
    return;
  }
  for (const Timed& step : others) {
    if (is_slow(step)) {
      summary.slow.push_back(step.interval);
    }
  }
  for (Timed& step : steps) {
    if (is_slow(step)) {
      summary.slow.push_back(step.interval);
      step.state = StepState::kSlow;
    }
  }
  std::ranges::stable_sort(summary.slow, std::greater(), &Interval::ns);
  for (const Interval& interval : summary.slow) {
    test.add(interval, summary.row.slow);
  }
}

void add_times(const std::vector<Timed>& steps, LoopRow& row) {
  std::vector<double> lengths = timed_values(steps, &Timed::ns);
  const double median = median_of(lengths);
  std::ranges::sort(lengths);
  row.timed_count = lengths.size();
  for (const double length : lengths) {
    row.lengths.add(whole(length), 1);
  }
  row.median_ns = whole(median);
  row.p95_ns = whole(lengths[(lengths.size() * 95 + 99) / 100 - 1]);
  row.max_ns = whole(lengths.back());
  row.spread_ns = whole(spread_of(lengths, median));
  row.gpu_ns = whole(
      median_of(timed_values(steps, [](const Timed& step) { return step.interval.totals.busy; })));
  row.kernel_count = whole(median_of(timed_values(
      steps, [](const Timed& step) { return static_cast<double>(step.interval.launches); })));
}

void add_graphs(const std::vector<Timed>& steps, LoopRow& row) {
  for (const Timed& step : steps) {
    const std::uint32_t graph = step.interval.graph;
    if (step.is_timed() && graph != 0 &&
        (row.graphs.size() < kMaxGraphs || row.graphs.contains(graph))) {
      ++row.graphs[graph].count;
      row.graphs[graph].lengths.add(whole(step.ns()), 1);
    }
  }
}

void add_tracing(const Totals& sum, double ns, const LoopContext& context, LoopRow& row) {
  const double of_counters = sum.sampled > 0 ? TracingCost::kCountersShare * sum.busy : 0;
  const double part = std::min((sum.tracing + of_counters) / ns, 1.0);
  const auto median = static_cast<double>(row.median_ns);
  row.tracing = {whole(part * median),
                 whole((context.tracing_error * part + kLeastTracingError) * median)};
}

void add_flops(const Totals& typical, double ns, const LoopContext& context, LoopRow& row) {
  if (!context.is_alone || typical.flops <= 0 ||
      share(typical.unknown_products, typical.products) > kMaxUnknownProductsPct) {
    return;
  }
  row.flops = typical.flops;
  row.estimated_flops_pct = share(typical.estimated_flops, typical.flops);
  if (context.rated_flops_per_ns) {
    row.flops_pct = share(typical.flops, ns * *context.rated_flops_per_ns);
  }
}

void add_typical_step(const std::vector<Timed>& steps, const LoopContext& context,
                      LoopSummary& summary) {
  LoopRow& row = summary.row;
  const auto median = static_cast<double>(row.median_ns);
  const auto distance = [&](const Timed& step) { return std::abs(step.ns() - median); };
  // Two steps lie equally far from the median of an even number.
  const double tolerance =
      std::max(kTypicalTolerance * median, std::ranges::min(timed_values(steps, distance)) + 1);
  Totals sum;
  Totals settled;
  double ns = 0;
  double count = 0;
  for (const Timed& step : steps) {
    if (step.is_timed() && distance(step) <= tolerance) {
      sum.add(step.interval.totals);
      settled.add(step.interval.totals,
                  step.interval.start >= summary.steady_from + kPowerLagNs ? 1 : 0);
      ns += step.ns();
      ++count;
    }
  }
  summary.typical.add(sum, 1 / count);
  row.time = split_of(summary.typical, ns / count, context);
  if (!context.all_work_counts || ns == 0) {
    return;
  }
  add_tracing(sum, ns, context, row);
  add_flops(summary.typical, ns / count, context, row);
  if (!context.counters_are_own) {
    return;
  }
  if (sum.sampled >= kMinSampledShare * ns) {
    row.sm_active_pct = sum.sm_active / sum.sampled;
  }
  if (!row.flops && context.rated_mhz && sum.tensor_sampled >= kMinSampledShare * ns) {
    row.flops_pct = sum.tensor_mhz / sum.tensor_sampled / *context.rated_mhz;
  }
  if (settled.metered > 0) {
    row.energy_j = settled.energy / settled.metered * ns / count / 1e9;
  }
}

/// One NVTX range, or a selection of the first steps, leaves nothing better to time.
void time_some_at_least(std::vector<Timed>& steps) {
  for (const StepState fallback : {StepState::kWarmUp, StepState::kLast}) {
    const bool none = std::ranges::none_of(steps, &Timed::is_timed);
    for (Timed& step : steps) {
      step.state = none && step.state == fallback && step.interval.totals.paused == 0
                       ? StepState::kSteady
                       : step.state;
    }
  }
}

/// Within another loop, nothing tells a slow pass from one that holds the other's work.
bool has_slow_steps(const Loop& loop) {
  return loop.outer == nullptr && loop.kind != LoopKind::kToken && loop.kind != LoopKind::kPrefill;
}

/// Those that the sample left out.
std::vector<Timed> long_steps_beside(const std::vector<Timed>& steps, const Loop& loop) {
  std::vector<Timed> others;
  for (const Interval& interval : loop.marks.recurrence->longest_left_out()) {
    if (interval.totals.paused + interval.totals.missing == 0 && has_slow_steps(loop) &&
        !steps.empty() && interval.number > steps.front().interval.number) {
      others.push_back({interval});
    }
  }
  return others;
}

/// Only steps that start within `window` count.
std::optional<LoopSummary> summarise_one(const Loop& loop, const LoopContext& context,
                                         std::pair<Time, Time> window, double set_up_work) {
  const Recurrence& recurrence = *loop.marks.recurrence;
  std::vector<Timed> steps = classify(loop);
  if (context.may_warm_up) {
    mark_warm_up(loop, steps);
  }
  if (const std::optional<Interval> tail = loop.last ? loop.last : recurrence.tail(context.end);
      tail && !loop.last_is_whole && loop.kind != LoopKind::kPrefill) {
    steps.push_back({*tail, tail->is_interrupted ? StepState::kPaused : StepState::kLast});
  }
  std::vector<Timed> others = long_steps_beside(steps, loop);
  const auto is_outside = [&](const Timed& step) {
    return step.interval.start < window.first || step.interval.start >= window.second;
  };
  const std::size_t left_out = std::erase_if(steps, is_outside);
  std::erase_if(others, is_outside);
  time_some_at_least(steps);
  const auto first_timed = std::ranges::find_if(steps, &Timed::is_timed);
  if (first_timed == steps.end()) {
    return std::nullopt;
  }

  const std::uint64_t passes =
      loop.kind == LoopKind::kPrefill ? (recurrence.marks() + 1) / 2 : recurrence.marks();
  LoopSummary summary{
      {.kind = loop.kind}, loop, first_timed->interval.start, recurrence.first().totals};
  LoopRow& row = summary.row;
  row.source = loop.marks.source;
  row.start = steps.front().interval.start;
  row.has_all_work = context.all_work_counts;
  row.count = left_out > 0 ? steps.size() : passes;
  row.warm_up_count = std::ranges::count(steps, StepState::kWarmUp, &Timed::state);
  add_times(steps, row);
  for (const Timed& step : others) {
    row.max_ns = std::max(row.max_ns, step.interval.ns);
  }
  if (loop.kind == LoopKind::kToken) {
    add_graphs(steps, row);
  }
  if (has_slow_steps(loop)) {
    find_slow_steps(loop, steps, others, summary);
  }
  add_typical_step(steps, context, summary);
  Mean work;
  for (const Timed& step : steps) {
    row.steps.push_back({step.interval.number, step.interval.start,
                         step.interval.is_interrupted ? whole(step.ns()) : step.interval.ns,
                         step.interval.launches, split_of(step.interval.totals, step.ns(), context),
                         step.state});
    if (step.state == StepState::kWarmUp) {
      summary.warm_up_excess += std::max(step.interval.totals.work - summary.typical.work, 0.0);
    }
    summary.before.add(step.interval.totals, step.interval.start < summary.steady_from ? 1 : 0);
    work.add(step.interval.totals.work, step.state == StepState::kSteady ? 1 : 0);
  }
  // Each step counts for as much work as a typical one has, so that a few large ones do not.
  const double median_work =
      median_of(timed_values(steps, [](const Timed& step) { return step.interval.totals.work; }));
  row.work_pct = std::min(share(std::min(work.value().value_or(0), kSlowRatio * median_work) *
                                    static_cast<double>(passes),
                                context.end.totals.work - set_up_work),
                          100.0);
  return summary;
}

/// From the start of each request until its first token that follows the prefill.
std::optional<std::uint64_t> prefill_of(const LoopRow& requests, const Loop& tokens) {
  if (!tokens.outer->is_complete() || !tokens.marks.recurrence->is_complete()) {
    return std::nullopt;
  }
  const std::vector<Interval>& intervals = tokens.marks.recurrence->intervals();
  std::vector<double> lengths;
  for (const Step& step : requests.steps) {
    const std::uint64_t mark = step.number < tokens.outer->marks()
                                   ? tokens.outer->intervals()[step.number - 1].first_launch
                                   : tokens.outer->last_launch();
    const auto first =
        std::ranges::lower_bound(intervals, mark + lead_in_of(tokens), {}, &Interval::first_launch);
    if (step.state != StepState::kWarmUp && step.state != StepState::kPaused &&
        first != intervals.end() && first->start < step.start + step.ns) {
      lengths.push_back(static_cast<double>(first->start - step.start));
    }
  }
  return lengths.empty() ? std::nullopt : std::optional(whole(median_of(lengths)));
}

std::pair<Time, Time> window_of(const Loop& main, const LoopContext& context) {
  constexpr Time kNever = std::numeric_limits<Time>::max();
  if (!context.steps) {
    return {0, kNever};
  }
  const auto start_of = [&](std::uint64_t number) {
    const std::vector<Interval>& intervals = main.marks.recurrence->intervals();
    const auto found = std::ranges::lower_bound(intervals, number, {}, &Interval::number);
    const std::optional<Interval> tail = main.marks.recurrence->tail(context.end);
    if (found != intervals.end()) {
      return found->start;
    }
    return tail && tail->number >= number ? tail->start : kNever;
  };
  return {start_of(context.steps->first), context.steps->second >= main.marks.recurrence->marks()
                                              ? kNever
                                              : start_of(context.steps->second + 1)};
}

/// A compiler times its kernels during the first step. So a loop that is over before the first
/// steady optimiser step is left out, as is what repeats within it.
std::vector<Loop> without_tuning(std::vector<Loop> loops, const LoopSummary& main,
                                 const LoopContext& context) {
  std::erase_if(loops, [&](const Loop& loop) {
    const std::optional<Interval> last = loop.marks.recurrence->tail(context.end);
    return main.row.kind == LoopKind::kOptimiserStep && loop.marks.source == StepSource::kKernels &&
           last && last->start < main.steady_from;
  });
  return loops;
}

/// The kernels' time before any loop and, if there is only one, what its warm-up adds.
double set_up_work_of(const std::vector<Loop>& loops, const LoopSummary& main,
                      const LoopContext& context) {
  double before = context.end.totals.work;
  for (const Loop& loop : loops) {
    before = std::min(before, loop.marks.recurrence->first().totals.work);
  }
  const bool is_alone = std::ranges::count(loops, false, &Loop::shares_time) == 1;
  return before + (is_alone ? main.warm_up_excess : 0);
}

}  // namespace

std::vector<LoopSummary> summarise(const std::vector<Loop>& found, const LoopContext& context) {
  std::vector<LoopSummary> summaries;
  if (found.empty()) {
    return summaries;
  }
  const LoopSummary whole_main =
      summarise_one(found.front(), context, {0, std::numeric_limits<Time>::max()}, 0)
          .value_or(LoopSummary{});
  const std::vector<Loop> loops = without_tuning(found, whole_main, context);
  const double set_up_work = set_up_work_of(loops, whole_main, context);
  for (const Loop& loop : loops) {
    std::optional<LoopSummary> summary =
        summarise_one(loop, context, window_of(loops.front(), context), set_up_work);
    if (!summary) {
      continue;
    }
    summary->row.is_main = summaries.empty();
    if (loop.kind == LoopKind::kToken && !summaries.empty() &&
        summaries.back().row.kind == LoopKind::kRequest) {
      summaries.back().row.prefill_ns = prefill_of(summaries.back().row, loop);
    }
    summaries.push_back(std::move(*summary));
  }
  return summaries;
}

}  // namespace utilyze::analysis
