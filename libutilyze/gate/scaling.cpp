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
  kernel.count = std::round(kernel.count * factor);
  kernel.total_ns *= factor;
  for (std::optional<Trimmed>* trimmed :
       {&kernel.trimmed, kernel.recorded ? &kernel.recorded->trimmed : nullptr}) {
    if (trimmed != nullptr && *trimmed) {
      *trimmed = Trimmed{(*trimmed)->total_ns * factor, (*trimmed)->variance * factor * factor};
    }
  }
  if (kernel.recorded) {
    kernel.recorded->total_ns *= factor;
  }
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
  for (double* part :
       {&run.busy_ns, &run.idle_ns, &run.startup.idle_ns, &run.startup.longest_gaps_ns}) {
    *part *= factor;
  }
}

/// `factor_for(reference's amount, own amount)` gives the factor for each kind of traffic.
template <class FactorFor>
void scale_traffic(const Run& reference, Run& run, const FactorFor& factor_for) {
  for (const auto part : {&Run::gpu_faults, &Run::cpu_faults, &Run::migrated_bytes}) {
    scale(run.*part, factor_for((reference.*part).value_or(0), (run.*part).value_or(0)));
  }
  for (auto& [kind, own] : run.transfers) {
    const TransferFigures other =
        reference.transfers.contains(kind) ? reference.transfers.at(kind) : TransferFigures{};
    scale(own.bytes, factor_for(other.bytes.value_or(0), own.bytes.value_or(0)));
    for (const auto part :
         {&TransferFigures::count, &TransferFigures::total_ns, &TransferFigures::pageable_count}) {
      own.*part *= factor_for(other.*part, own.*part);
    }
  }
}

/// The median over the kernels' time of how many launches `reference` has for one of `run`.
double usual_ratio(const Run& reference, const Run& run) {
  std::multimap<double, double> ns_by_ratio;
  double left_ns = 0;
  for (const auto& [name, kernel] : reference.kernels) {
    if (const auto own = run.kernels.find(name);
        own != run.kernels.end() && own->second.count > 0) {
      ns_by_ratio.emplace(kernel.count / own->second.count, kernel.total_ns);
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
    const auto other = reference.kernels.find(name);
    const double equalising = other == reference.kernels.end() || kernel.count == 0
                                  ? factor
                                  : other->second.count / kernel.count;
    const bool differs = equalising > factor * kSampleSlack || factor > equalising * kSampleSlack;
    scale(kernel, steps_differ && differs ? factor : equalising);
  }
  scale_times(run, before > 0 ? run.sum(&KernelFigures::total_ns) / before : factor);
  scale_traffic(reference, run, [factor](double, double) { return factor; });
}

void drop_rare_kernels(Side& base, Side& next) {
  std::map<std::string, std::size_t> runs_with;
  std::set<std::string> regular;
  for (const Side* side : {&base, &next}) {
    for (const Run& run : *side) {
      for (const auto& [name, kernel] : run.kernels) {
        ++runs_with[name];
        if (run.steps && kernel.count >= run.steps->count / 2) {
          regular.insert(name);
        }
      }
    }
  }
  for (Side* side : {&base, &next}) {
    for (Run& run : *side) {
      std::erase_if(run.kernels, [&](const auto& entry) {
        return runs_with[entry.first] < base.size() + next.size() && !regular.contains(entry.first);
      });
    }
  }
}

void stretch_to(const Run& reference, Run& run) {
  Mean typical;
  for (const auto& [name, kernel] : reference.kernels) {
    if (const auto own = run.kernels.find(name);
        own != run.kernels.end() && own->second.count > 0) {
      typical.add(kernel.count / own->second.count, kernel.total_ns);
    }
  }
  const double factor = typical.value().value_or(1);
  for (auto& [name, kernel] : run.kernels) {
    scale(kernel, reference.kernels.contains(name) && kernel.count > 0
                      ? reference.kernels.at(name).count / kernel.count
                      : factor);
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
    const auto other = reference.kernels.find(name);
    if (other == reference.kernels.end() || kernel.count == 0) {
      scale(kernel, kernel.count >= ours.count / 2 ? factor : 1);
      continue;
    }
    const double equalising = other->second.count / kernel.count;
    const bool by_steps = equalising < factor * slack && factor < equalising * slack;
    const bool in_every_step =
        other->second.count >= theirs.count && theirs.kernel_count != ours.kernel_count;
    if (by_steps) {
      scale(kernel, equalising);
    } else {
      scale(kernel, in_every_step ? factor : factor_for(other->second.count, kernel.count));
    }
  }
  scale_times(run, before > 0 ? run.sum(&KernelFigures::total_ns) / before : factor);
  scale_traffic(reference, run, factor_for);
}

}  // namespace utilyze::gate
