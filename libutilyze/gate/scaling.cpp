#include "gate/scaling.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/arithmetic.h"

namespace utilyze::gate {
namespace {

/// The first and the last step of a recording may be only partly in it.
constexpr double kPartialSteps = 2;
constexpr double kSampleSlack = 1.25;

void scale(KernelFigures& kernel, double factor) {
  if (kernel.only_starts_up) {
    return;
  }
  kernel.count = std::round(kernel.count * factor);
  kernel.total_ns *= factor;
  kernel.waited_ns *= factor;
  kernel.trimmed = {kernel.trimmed.total_ns * factor, kernel.trimmed.variance * factor * factor};
}

void scale(std::optional<double>& amount, double factor) {
  amount = amount ? std::optional(*amount * factor) : std::nullopt;
}

void scale_times(Run& run, double factor) {
  for (const auto part : {&Run::computing_ns, &Run::most_computing_ns}) {
    scale(run.*part, factor);
  }
  for (auto& [name, idle] : run.idle_by_function) {
    idle.ns *= factor;
  }
  run.idle_ns = run.startup.idle_ns + run.steady_idle_ns() * factor;
  run.busy_ns *= factor;
  run.startup.longest_gaps_ns *= factor;
}

/// `factor_for(reference's amount, own amount)` gives the factor for each kind of traffic.
template <class FactorFor>
void scale_traffic(const Run& reference, Run& run, const FactorFor& factor_for) {
  for (const auto part : {&Run::gpu_faults, &Run::cpu_faults, &Run::migrated_bytes}) {
    scale(run.*part, factor_for((reference.*part).value_or(0), (run.*part).value_or(0)));
  }
  for (auto& [kind, own] : run.transfers) {
    const TransferFigures other = reference.transfer(kind);
    scale(own.bytes, factor_for(other.bytes.value_or(0), own.bytes.value_or(0)));
    for (const auto part :
         {&TransferFigures::count, &TransferFigures::total_ns, &TransferFigures::pageable_count}) {
      own.*part *= factor_for(other.*part, own.*part);
    }
  }
}

/// How many launches `reference` has for one of this kernel's. Empty unless both have any.
std::optional<double> ratio_of(const KernelFigures* reference, const KernelFigures* own) {
  return reference != nullptr && own != nullptr && own->count > 0 && !own->only_starts_up
             ? std::optional(reference->count / own->count)
             : std::nullopt;
}

/// The median of those ratios over the kernels' time.
double usual_ratio(const Run& reference, const Run& run) {
  std::multimap<double, double> ns_by_ratio;
  double left_ns = 0;
  for (const auto& [name, kernel] : reference.kernels) {
    if (const std::optional<double> ratio = ratio_of(&kernel, run.kernel(name))) {
      ns_by_ratio.emplace(*ratio, kernel.total_ns);
      left_ns += kernel.total_ns / 2;
    }
  }
  for (const auto& [ratio, ns] : ns_by_ratio) {
    left_ns -= ns;
    if (left_ns <= 0) {
      return ratio;
    }
  }
  return run.elapsed_ns() > 0 ? reference.elapsed_ns() / run.elapsed_ns() : 1;
}

}  // namespace

void scale_sample(const Run& reference, Run& run) {
  const double factor = usual_ratio(reference, run);
  // Bursts end anywhere in a step, so counts alone cannot show that a step launches more.
  const bool steps_differ =
      reference.steps && run.steps && reference.steps->kernel_count != run.steps->kernel_count;
  const double before = run.sum(&KernelFigures::total_ns);
  for (auto& [name, kernel] : run.kernels) {
    const double equalising = ratio_of(reference.kernel(name), &kernel).value_or(factor);
    const bool differs = equalising > factor * kSampleSlack || factor > equalising * kSampleSlack;
    scale(kernel, steps_differ && differs ? factor : equalising);
  }
  scale_times(run, before > 0 ? run.sum(&KernelFigures::total_ns) / before : factor);
  scale_traffic(reference, run, [factor](double, double) { return factor; });
}

void drop_rare_kernels(std::span<Run> runs) {
  std::map<std::string, std::size_t> runs_with;
  std::set<std::string> regular;
  for (const Run& run : runs) {
    for (const auto& [name, kernel] : run.kernels) {
      ++runs_with[name];
      if (run.steps && kernel.count >= run.steps->count / 2) {
        regular.insert(name);
      }
    }
  }
  for (Run& run : runs) {
    std::erase_if(run.kernels, [&](const auto& entry) {
      return runs_with[entry.first] < runs.size() && !regular.contains(entry.first);
    });
  }
}

void stretch_to(const Run& reference, Run& run) {
  Mean typical;
  for (const auto& [name, kernel] : reference.kernels) {
    const std::optional<double> ratio = ratio_of(&kernel, run.kernel(name));
    typical.add(ratio.value_or(0), ratio ? kernel.total_ns : 0);
  }
  const double factor = typical.value().value_or(1);
  for (auto& [name, kernel] : run.kernels) {
    scale(kernel, ratio_of(reference.kernel(name), &kernel).value_or(factor));
  }
  scale_times(run, factor);
  scale_traffic(reference, run, [factor](double, double) { return factor; });
}

void scale_to_steps(const Run& reference, Run& run) {
  const StepFigures theirs = reference.steps.value_or(StepFigures{});
  const StepFigures ours = run.steps.value_or(StepFigures{});
  if (theirs.count == ours.count || ours.count == 0 || theirs.count == 0) {
    return;
  }
  const double factor = theirs.count / ours.count;
  const double slack = 1 + std::min(kPartialSteps / std::min(theirs.count, ours.count), 0.1);
  const auto factor_for = [&](double its_amount, double own_amount) {
    return own_amount > 0
               ? std::clamp(its_amount / own_amount, std::min(factor, 1.0), std::max(factor, 1.0))
               : factor;
  };
  const double before = run.sum(&KernelFigures::total_ns);
  for (auto& [name, kernel] : run.kernels) {
    const KernelFigures* other = reference.kernel(name);
    const std::optional<double> equalising = ratio_of(other, &kernel);
    if (!equalising) {
      scale(kernel, kernel.count >= ours.count / 2 ? factor : 1);
    } else if (*equalising < factor * slack && factor < *equalising * slack) {
      scale(kernel, *equalising);
    } else {
      const bool in_every_step =
          other->count >= theirs.count && theirs.kernel_count != ours.kernel_count;
      scale(kernel, in_every_step ? factor : factor_for(other->count, kernel.count));
    }
  }
  scale_times(run, before > 0 ? run.sum(&KernelFigures::total_ns) / before : factor);
  scale_traffic(reference, run, factor_for);
}

}  // namespace utilyze::gate
