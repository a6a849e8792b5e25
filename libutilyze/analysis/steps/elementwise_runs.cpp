#include "analysis/steps/elementwise_runs.h"

namespace utilyze::analysis {

void ElementwiseRuns::close() {
  if (open_.length > 1 && (runs_.size() < kMaxRuns || by_signature_.contains(signature_))) {
    const auto [entry, is_new] = by_signature_.try_emplace(signature_, runs_.size());
    Run& run = is_new ? runs_.emplace_back(open_) : runs_[entry->second];
    ++run.count;
    if (!is_new) {
      run.total_ns += open_.total_ns;
      run.longest_pass_ns += open_.longest_pass_ns;
    }
  }
  open_.members.clear();
  open_.length = open_.total_ns = open_.longest_pass_ns = signature_ = 0;
}

}  // namespace utilyze::analysis
