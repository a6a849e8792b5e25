#include "findings/findings.h"

#include <algorithm>
#include <array>
#include <functional>

#include "findings/rules.h"
#include "trace/unit_counters.h"

namespace utilyze {
namespace {

struct FindingRule {
  const char* id;
  /// Returns why the traces cannot show this cause, or null if they can.
  const char* (*why_unchecked)(const Report&);
  std::optional<Finding> (*evaluate)(const Report&);
  double min_share_pct = kMinSharePct;
  /// If it is set and returns true, the finding is reported below its minimum share too.
  bool (*reported_anyway)(const Report&) = nullptr;
  bool cost_is_for_one_gpu = false;  ///< Otherwise it is the sum over all of them.
  bool is_listed_last = false;  ///< Its cost is no gain, so it is not ranked among those that are.
};

const char* always_checked(const Report& /*report*/) { return nullptr; }

const char* needs_own_gaps(const Report& report) {
  return std::ranges::any_of(report.devices, &DeviceRow::stalled) ? "exact measurement adds gaps"
                                                                  : nullptr;
}

bool any_kernel_has(const Report& report, std::string_view key) {
  return std::ranges::any_of(report.kernels,
                             [key](const KernelRow& row) { return row.counters[key].has_value(); });
}

constexpr const char* kNotOnAmd = "not modelled for AMD GPUs";

const char* needs_nvidia(const Report& report) { return report.amd_only ? kNotOnAmd : nullptr; }

const char* needs_copies(const Report& report) {
  return report.copies_recorded ? nullptr : "no copies were recorded";
}

const char* needs_tensor_cores(const Report& report) {
  return report.amd_only ? kNotApplicable : nullptr;
}

const char* needs_grids(const Report& report) {
  if (const char* reason = needs_nvidia(report)) {
    return reason;
  }
  return any_kernel_has(report, metric::kSmActive) ? nullptr : "no launch geometry";
}

const char* needs_blocks(const Report& report) {
  if (const char* reason = needs_nvidia(report)) {
    return reason;
  }
  return any_kernel_has(report, metric::kWarpsActive) ? nullptr : "no launch geometry";
}

const char* needs_dram_counter(const Report& report) {
  return any_kernel_has(report, metric::kDramActive) ? nullptr : "no DRAM counter";
}

template <const std::string_view&... Keys>
const char* needs_unit_counter(const Report& report) {
  if (const char* reason = needs_nvidia(report)) {
    return reason;
  }
  return (any_kernel_has(report, Keys) && ...) && any_kernel_has(report, metric::kIssueActive)
             ? nullptr
             : "counter not recorded";
}

const char* needs_threads_counter(const Report& report) {
  const char* reason = needs_unit_counter<metric::kThreadsActive>(report);
  return reason != nullptr && any_kernel_has(report, metric::kL2Active)
             ? "needs UTILYZE_METRICS=threads_active"
             : reason;
}

const char* needs_sm_counter(const Report& report) {
  if (const char* reason = needs_blocks(report)) {
    return reason;
  }
  const auto is_measured = [](const KernelRow& row) {
    return row.counters[metric::kSmActive].value_or(Value{}).source != Source::kBound;
  };
  return std::ranges::any_of(report.kernels, is_measured) ? nullptr : "counter not recorded";
}

const char* needs_communication(const Report& report) {
  return time_of(report, &TimeSplit::communication_ns) > 0 ? nullptr : kNotApplicable;
}

const char* needs_unified_memory(const Report& report) {
  return report.unified_memory.recorded ? nullptr : "unified memory was not recorded";
}

const char* needs_peers(const Report& report) {
  if (has_peers(report)) {
    return nullptr;
  }
  const auto busy =
      std::ranges::count_if(report.devices, [](const DeviceRow& row) { return row.busy_ns > 0; });
  return busy > 1 ? "nothing shows that the GPUs share a job" : kNotApplicable;
}

const char* needs_steps(const Report& report) {
  if (const char* reason = needs_own_gaps(report)) {
    return reason;
  }
  return std::ranges::any_of(report.devices, &DeviceRow::has_steady_state) ? nullptr
                                                                           : "no loop was found";
}

const char* needs_steps_and_dram_counter(const Report& report) {
  const char* reason = needs_dram_counter(report);
  return reason != nullptr ? reason : needs_steps(report);
}

const char* needs_waits(const Report& report) {
  if (const char* reason = needs_own_gaps(report)) {
    return reason;
  }
  return std::ranges::any_of(report.devices, &DeviceRow::has_waits) ? nullptr
                                                                    : "no waits were recorded";
}

Finding with_stored(const Report& report, const std::optional<Finding>& found,
                    const Finding& stored) {
  Finding sum = stored;
  sum.add(found.value_or(Finding{}));
  if (report.is_in_parts) {
    sum.evidence.emplace(
        sum.evidence.begin(),
        "the cost is that of the whole job; the counts are from the part where it was highest");
  }
  return sum;
}

constexpr std::array kRules{
    FindingRule{"gpu_idle", needs_own_gaps, gpu_idle},
    FindingRule{"launch_bound", needs_own_gaps, launch_bound},
    FindingRule{"small_grid", needs_grids, small_grid},
    FindingRule{"low_occupancy", needs_blocks, low_occupancy},
    FindingRule{"bandwidth_bound", needs_dram_counter, bandwidth_bound},
    // Every program has to get its data in and out, so copies need a larger share.
    FindingRule{"transfer_bound", needs_copies, transfer_bound, 10},
    FindingRule{"exposed_communication", needs_communication, exposed_communication},
    // The driver does not time the host's own faults, so this cost is too low.
    FindingRule{"um_thrashing", needs_unified_memory, um_thrashing, 1, bounces_often},
    FindingRule{.id = "straggler",
                .why_unchecked = needs_peers,
                .evaluate = straggler,
                .cost_is_for_one_gpu = true},
    FindingRule{"tensor_cores_unused", needs_tensor_cores, tensor_cores_unused},
    FindingRule{"slow_steps", needs_steps, slow_steps},
    // The gain is sure and the fix is one line, so a smaller share is worth saying.
    FindingRule{"unfused", needs_steps_and_dram_counter, unfused, 2},
    FindingRule{"host_sync", needs_waits, host_sync, 2},
    FindingRule{"last_wave", needs_sm_counter, last_wave},
    FindingRule{"bank_conflicts", needs_unit_counter<metric::kSharedActive>, bank_conflicts},
    FindingRule{"divergence", needs_threads_counter, divergence},
    FindingRule{"fp64", needs_unit_counter<metric::kFp64Active>, fp64},
    FindingRule{"uncoalesced", needs_unit_counter<metric::kFetchActive, metric::kDeliveryActive>,
                uncoalesced},
    FindingRule{"atomics", needs_unit_counter<metric::kAtomicsActive>, atomics},
    FindingRule{.id = "unexplained",
                .why_unchecked = always_checked,
                .evaluate = unexplained,
                .min_share_pct = 50,
                .is_listed_last = true},
};

}  // namespace

std::uint64_t gpus_at_work(const Report& report) {
  return std::max<std::uint64_t>(
      sum_of(report, [](const DeviceRow& device) { return device.span_ns > 0 ? 1U : 0U; }), 1);
}

double share_of_span(const Report& report, std::uint64_t cost_ns) {
  const std::uint64_t span = sum_of(report, [](const DeviceRow& device) {
    if (device.stalled) {
      return device.busy_ns;
    }
    const std::uint64_t set_up_ns = std::min(device.set_up_kernels_ns, device.time.kernels_ns);
    return device.has_steady_state ? device.steady_span_ns() - set_up_ns : device.span_ns;
  });
  // Pages can move when no work runs, so a cost can exceed the span.
  return share(cost_ns, std::max(span / gpus_at_work(report), cost_ns));
}

Report with_findings(Profile profile) {
  Report report = tables_of(std::move(profile));
  std::vector<Finding> last;
  for (const FindingRule& rule : kRules) {
    std::optional<Finding> finding = rule.evaluate(report);
    const auto stored = std::ranges::find(report.stored_findings, rule.id, &Finding::id);
    if (stored != report.stored_findings.end()) {
      finding = with_stored(report, finding, *stored);
    } else if (const char* reason = rule.why_unchecked(report)) {
      report.unchecked.push_back({rule.id, reason});
    }
    if (!finding) {
      continue;
    }
    finding->id = rule.id;
    finding->cost_ns /= rule.cost_is_for_one_gpu ? 1 : gpus_at_work(report);
    finding->share_pct = share_of_span(report, finding->cost_ns);
    if (finding->share_pct >= rule.min_share_pct ||
        (rule.reported_anyway != nullptr && rule.reported_anyway(report))) {
      (rule.is_listed_last ? last : report.findings).push_back(std::move(*finding));
    }
  }
  std::ranges::stable_sort(report.findings, std::greater(), &Finding::cost_ns);
  report.findings.insert(report.findings.end(), last.begin(), last.end());
  return report;
}

}  // namespace utilyze
