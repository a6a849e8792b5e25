#include "analysis/stream/times_only.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

/// Set-up's kernels have nothing at stake, and keep it so.
bool has_time_at_stake(const PotentialSavings& savings) {
  return savings.grid + savings.occupancy + savings.tensor_cores + savings.unexplained > 0;
}

}  // namespace

void keep_times_only(std::span<SubjectResult> subjects, DeviceRow& row) {
  double all_ns = 0;
  for (SubjectResult& subject : subjects) {
    subject.counters = {};
    all_ns +=
        subject.role.kind == WorkKind::kCompute ? static_cast<double>(subject.charged_ns()) : 0;
  }
  // Kernels that overlap share the time.
  const double alone = share(static_cast<double>(row.time.kernels_ns), all_ns) / 100;
  for (SubjectResult& subject : subjects) {
    if (subject.role.kind == WorkKind::kCompute) {
      const auto own_ns = static_cast<double>(subject.charged_ns());
      const bool counts = has_time_at_stake(subject.assessment.savings);
      subject.assessment = {.bottleneck = std::nullopt,
                            .savings = {.unexplained = counts ? own_ns * std::min(alone, 1.0) : 0},
                            .least_ns = own_ns};
    }
  }
  row.counter_sums = {};
  row.sm_count.reset();
  row.time.sms_at_work_ns.reset();
  row.ceiling.reset();
  add_to(row.gaps.avoidable_short_ns, std::exchange(row.gaps.tracing_ns, 0));
}

}  // namespace utilyze::analysis
