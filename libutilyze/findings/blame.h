// What the rules for a model's usual faults share.
#pragma once

#include <functional>

#include "report/report.h"
#include "report/units.h"

namespace utilyze {

/// The fix removes or replaces the kernel, so it is under no other finding.
inline void blame(Entry& entry, double PotentialSavings::* cause, double share_saved) {
  entry.measures.savings = {};
  entry.measures.savings.*cause = share_saved * static_cast<double>(entry.measures.steady_gpu_ns());
}

/// Their share of the GPU's time after start-up.
inline double pct_of_work(const Breakdown& work, const std::function<bool(const Entry&)>& counts) {
  const auto steady_ns = [](const Entry& entry) { return entry.measures.steady_gpu_ns(); };
  return share(total_of(work.entries,
                        [&](const Entry& entry) { return counts(entry) ? steady_ns(entry) : 0; }),
               total_of(work.entries, steady_ns));
}

}  // namespace utilyze
