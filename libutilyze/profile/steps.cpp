#include "profile/steps.h"

namespace utilyze {
namespace {

constexpr std::size_t kMaxSlowNumbers = 1000;

void add_slow_steps(SlowSteps& sum, SlowSteps more) {
  if (more.longest_ns > sum.longest_ns) {
    std::swap(sum, more);
  }
  sum.numbers.insert(sum.numbers.end(), more.numbers.begin(), more.numbers.end());
  sum.numbers.resize(std::min(sum.numbers.size(), kMaxSlowNumbers));
  // A range is named only if it is open in most of the gaps.
  sum.open_range = more.idle_ns > sum.idle_ns ? more.open_range : sum.open_range;
  add_members(sum, more, &SlowSteps::count, &SlowSteps::excess_ns, &SlowSteps::idle_ns,
              &SlowSteps::copies_ns, &SlowSteps::kernel_count);
  add_shares(sum.lines, more.lines);
}

std::uint64_t add_medians(Histogram& medians, std::uint64_t own, const Histogram& more,
                          std::uint64_t other, Weights weights) {
  medians = medians.or_just(own, weights.own);
  medians.add(more.or_just(other, weights.other));
  return medians.quantile(0.5);
}

}  // namespace

void LoopRow::add(LoopRow more) {
  if (more.start < start) {
    std::swap(*this, more);
    work_pct = more.work_pct;
  }
  for (std::uint64_t& number : more.slow.numbers) {
    add_to(number, count);
  }
  for (Step& step : more.steps) {
    add_to(step.number, count);
    steps.push_back(step);
  }
  add_slow_steps(slow, std::move(more.slow));
  const Weights weights{timed_count, more.timed_count};
  median_ns = add_medians(lengths, median_ns, more.lengths, more.median_ns, weights);
  p95_ns = lengths.quantile(0.95);
  max_ns = std::max({max_ns, more.max_ns, p95_ns});
  spread_ns = lengths.spread();
  gpu_ns = add_medians(gpu_medians, gpu_ns, more.gpu_medians, more.gpu_ns, weights);
  kernel_count =
      add_medians(kernel_medians, kernel_count, more.kernel_medians, more.kernel_count, weights);
  if (prefill_ns || more.prefill_ns) {
    prefill_ns = add_medians(prefill_medians, prefill_ns.value_or(0), more.prefill_medians,
                             more.prefill_ns.value_or(0),
                             {prefill_ns ? weights.own : 0, more.prefill_ns ? weights.other : 0});
  }
  for (const auto part :
       {&StepSplit::idle_ns, &StepSplit::copies_only_ns, &StepSplit::communication_only_ns,
        &StepSplit::kernels_ns, &StepSplit::missing_ns}) {
    time.*part =
        whole(weights.mean(static_cast<double>(time.*part), static_cast<double>(more.time.*part)));
  }
  // FLOPs from counters are not mixed with those from operators.
  if (flops.has_value() != more.flops.has_value()) {
    LoopRow& lacking = flops ? more : *this;
    lacking.flops_pct.reset();
    lacking.estimated_flops_pct = 100;
  }
  estimated_flops_pct = weights.mean(estimated_flops_pct, more.estimated_flops_pct);
  for (const auto part :
       {&LoopRow::sm_active_pct, &LoopRow::flops_pct, &LoopRow::flops, &LoopRow::energy_j}) {
    this->*part = weights.mean(this->*part, more.*part);
  }
  if (tracing && more.tracing) {
    for (const auto part : {&TracingTime::ns, &TracingTime::error_ns}) {
      *tracing.*part = whole(weights.mean(static_cast<double>(*tracing.*part),
                                          static_cast<double>(*more.tracing.*part)));
    }
  } else {
    tracing.reset();
  }
  for (const auto& [graph, passes] : more.graphs) {
    add_to(graphs[graph].count, passes.count);
    graphs[graph].lengths.add(passes.lengths);
  }
  add_members(*this, more, &LoopRow::count, &LoopRow::warm_up_count, &LoopRow::timed_count,
              &LoopRow::main_ns);
}

}  // namespace utilyze
