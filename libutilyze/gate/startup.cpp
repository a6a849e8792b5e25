#include "gate/startup.h"

#include <set>

namespace utilyze::gate {

namespace {

void take(double& all, double part) { all -= std::min(part, all); }

void leave_out(Run& run) {
  for (auto& [key, kernel] : run.kernels) {
    kernel.only_starts_up = kernel.startup.count >= kernel.count;
    if (!kernel.only_starts_up && kernel.startup.count > 0) {
      take(kernel.count, kernel.startup.count);
      take(kernel.total_ns, kernel.startup.ns);
      kernel.trimmed = kernel.steady_trimmed;
    }
  }
  for (auto& [kind, transfer] : run.transfers) {
    take(transfer.count, transfer.startup.count);
    take(transfer.pageable_count, transfer.startup.count);
    take(transfer.total_ns, transfer.startup.ns);
    if (transfer.bytes) {
      take(*transfer.bytes, transfer.startup.bytes);
    }
  }
  take(run.busy_ns, run.startup_busy_ns);
  if (run.computing_ns && run.most_computing_ns) {
    take(*run.most_computing_ns, run.startup_computing_ns / static_cast<double>(run.gpus.size()));
    take(*run.computing_ns, run.startup_computing_ns);
  }
}

}  // namespace

void leave_out_startup(std::span<Run> runs) {
  // Without steps, only autotuning is known to be start-up. And that may be all that a run does.
  if (std::ranges::any_of(runs, [&](const Run& run) {
        return run.lacks.startup_work || run.steps.has_value() != runs.front().steps.has_value() ||
               std::ranges::all_of(run.kernels, [](const auto& entry) {
                 return entry.second.startup.count >= entry.second.count;
               });
      })) {
    for (Run& run : runs) {
      run.startup_busy_ns = 0;
    }
    return;
  }
  std::set<std::string> steady;
  for (Run& run : runs) {
    leave_out(run);
    for (const auto& [key, kernel] : run.kernels) {
      if (!kernel.only_starts_up) {
        steady.insert(key);
      }
    }
  }
  // What one run's autotuner chose, another's only tried.
  for (Run& run : runs) {
    std::erase_if(run.kernels, [&](const auto& entry) {
      return entry.second.only_starts_up && steady.contains(entry.first);
    });
  }
}

}  // namespace utilyze::gate
