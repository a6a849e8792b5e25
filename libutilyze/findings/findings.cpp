#include "findings/findings.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "findings/coverage.h"
#include "findings/rules.h"
#include "report/conclusions.h"
#include "trace/unit_counters.h"

namespace utilyze {
namespace {

/// Something without which the traces cannot show a cause, so that its rule is not run.
struct Need {
  const char* reason;  ///< What the report says if it is not met.
  std::function<bool(const Report&)> is_met;
  bool binds_stored = false;  ///< Without it, even a finding that a summary has in words is void.
};

struct FindingRule {
  const char* id;
  std::vector<Need> needs;  ///< The first that is not met gives the reason.
  std::function<std::optional<Finding>(const Report&)> evaluate;
  double min_share_pct = kMinSharePct;
  /// If it is set and returns true, the finding is reported below its minimum share too.
  std::function<bool(const Report&)> reported_anyway{};
  bool cost_is_for_one_gpu = false;  ///< Otherwise it is the sum over all of them.
  bool is_listed_last = false;  ///< Its cost is no gain, so it is not ranked among those that are.
  /// For a cause in a kernel's code: the kernels that the rule passes over, if any.
  std::function<std::string(const Report&)> passed_over{};
};

constexpr auto kSeenFromOutside = std::to_array<std::string_view>(
    {"gpu_idle", "launch_bound", "gil_contention", "garbage_collection", "slow_steps"});

auto any_gpu(bool DeviceRow::* flag) {
  return [flag](const Report& report) { return std::ranges::any_of(report.devices, flag); };
}

auto any_kernel_has(std::string_view key) {
  return [key](const Report& report) {
    return std::ranges::any_of(
        report.kernels, [key](const KernelRow& row) { return row.counters[key].has_value(); });
  };
}

bool measures_sms(const Report& report) {
  return std::ranges::any_of(report.kernels, [](const KernelRow& row) {
    return row.counters[metric::kSmActive].value_or(Value{}).source != Source::kBound;
  });
}

bool communicates(const Report& report) {
  return time_of(report, &TimeSplit::communication_ns) > 0;
}

bool has_unified_memory(const Report& report) { return report.unified_memory.recorded; }

bool may_have_peers(const Report& report) {
  const auto is_busy = [](const DeviceRow& row) { return row.busy_ns > 0; };
  return std::ranges::count_if(report.devices, is_busy) > 1 || has_peers(report);
}

bool can_show_hang(const Report& report) {
  return !report.ranks.may_hide_hang || !report.ranks.hangs.empty();
}

/// A rule for the kernels that have some of that saving, if there are any.
auto blaming(double PotentialSavings::* saving, Finding (*rule)(const Suspects&)) {
  return [=](const Report& report) {
    const Suspects suspects(report, saving);
    return suspects.list.empty() ? std::nullopt : std::optional(rule(suspects));
  };
}

Need counter(std::string_view key) { return {"counter not recorded", any_kernel_has(key)}; }

/// A rule for a cause that the author of a kernel can remove.
FindingRule in_kernel(const char* id, double PotentialSavings::* saving,
                      Finding (*rule)(const Suspects&), std::vector<Need> needs) {
  return {
      .id = id,
      .needs = std::move(needs),
      .evaluate = blaming(saving, rule),
      .reported_anyway = [=](const Report& report) { return slows_own_kernel(report, saving); }};
}

/// The same for one that is sought only in the user's kernels, and takes those counters to see.
FindingRule in_code(const char* id, double PotentialSavings::* saving,
                    Finding (*rule)(const Suspects&), std::vector<Need> needs,
                    const std::vector<std::string_view>& counters) {
  std::ranges::transform(counters, std::back_inserter(needs), counter);
  FindingRule made = in_kernel(id, saving, rule, std::move(needs));
  made.passed_over = [=](const Report& report) {
    return kernels_not_checked(report, counters, saving == &PotentialSavings::spills);
  };
  return made;
}

bool knows_local_memory(const Report& report) {
  return std::ranges::any_of(
      report.work.shapes, [](const ShapeRecord& shape) { return shape.local_bytes.has_value(); });
}

bool largest_is_unexplained(const Report& report) {
  const KernelRow* kernel = largest_kernel(report);
  return kernel != nullptr && kernel->origin != KernelOrigin::kLibrary &&
         (kernel->is_own || kernel->counters[metric::kDramActive]) &&
         kernel->savings.unexplained > kernel->savings.largest_gain();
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

std::vector<FindingRule> all_rules() {
  using Savings = PotentialSavings;
  const Need own_gaps{"exact measurement adds gaps", std::not_fn(any_gpu(&DeviceRow::stalled)),
                      true};
  const Need together{"processes on one GPU were summarised apart",
                      std::not_fn(any_gpu(&DeviceRow::is_summarised_apart)), true};
  const Need loop{"no loop was found", [](const Report& report) { return !report.loops.empty(); }};
  const Need steps{"there is only one step", any_gpu(&DeviceRow::has_steady_state)};
  const Need nvidia{"not modelled for AMD GPUs", std::not_fn(&Report::amd_only)};
  const Need blocks{"no launch geometry", any_kernel_has(metric::kWarpsActive)};
  const Need dram{"no DRAM counter", any_kernel_has(metric::kDramActive)};
  constexpr std::string_view kIssue = metric::kIssueActive;
  // Where the usual unit counters were recorded, the user need only ask for this one.
  const auto asked_for_threads = [](const Report& report) {
    return !any_kernel_has(metric::kL2Active)(report) ||
           (any_kernel_has(metric::kThreadsActive)(report) &&
            any_kernel_has(metric::kIssueActive)(report));
  };
  const Need threads{"needs UTILYZE_METRICS=threads_active", asked_for_threads};
  const Need python{kNotApplicable, [](const Report& report) {
                      return std::ranges::any_of(report.threads, &ThreadRow::gil_known_ns);
                    }};
  return {
      {"gpu_idle", {together, own_gaps}, gpu_idle},
      {"launch_bound", {together, own_gaps}, launch_bound},
      {"gil_contention", {together, own_gaps, python}, gil_contention},
      {"garbage_collection", {together, own_gaps}, garbage_collection, 2},
      in_kernel("small_grid", &Savings::grid, small_grid,
                {nvidia, {blocks.reason, any_kernel_has(metric::kSmActive)}}),
      in_kernel("low_occupancy", &Savings::occupancy, low_occupancy, {nvidia, blocks}),
      {"bandwidth_bound", {dram}, blaming(&Savings::bandwidth, bandwidth_bound)},
      // Every program has to get its data in and out, so copies need a larger share.
      {"transfer_bound",
       {together, {"no copies were recorded", &Report::copies_recorded}},
       transfer_bound,
       10},
      {"exposed_communication", {{kNotApplicable, communicates}, together}, exposed_communication},
      // The driver does not time the host's own faults, so this cost is too low.
      {"um_thrashing",
       {{"unified memory was not recorded", has_unified_memory}},
       um_thrashing,
       1,
       bounces_often},
      {.id = "straggler",
       .needs = {{kNotApplicable, may_have_peers},
                 {"nothing shows that the GPUs share a job", has_peers}},
       .evaluate = straggler,
       .cost_is_for_one_gpu = true},
      {.id = "pipeline_bubble",
       .needs = {},
       .evaluate = pipeline_bubble,
       .cost_is_for_one_gpu = true},
      {"hang",
       {{"a rank stood still, but its peers' traces are missing or were summarised apart",
         can_show_hang}},
       hang,
       0},
      {"tensor_cores_unused",
       {{kNotApplicable, nvidia.is_met}},
       blaming(&Savings::tensor_cores, tensor_cores_unused)},
      {"slow_steps", {together, own_gaps, loop, steps}, slow_steps},
      // The gain is sure and the fix is one line, so a smaller share is worth saying.
      {"unfused", {dram, own_gaps, loop, steps}, unfused, 2},
      {"host_sync",
       {together, own_gaps, {"no waits were recorded", any_gpu(&DeviceRow::has_waits)}},
       host_sync,
       2},
      in_code("register_spills", &Savings::spills, register_spills,
              {nvidia, {"local memory not recorded", knows_local_memory}}, {}),
      in_code("last_wave", &Savings::last_wave, last_wave,
              {nvidia, blocks, {counter(kIssue).reason, measures_sms}}, {}),
      in_code("bank_conflicts", &Savings::bank_conflicts, bank_conflicts, {nvidia},
              {kIssue, metric::kSharedActive}),
      in_code("fp64", &Savings::fp64, fp64, {nvidia}, {kIssue, metric::kFp64Active}),
      in_code("uncoalesced", &Savings::uncoalesced, uncoalesced, {nvidia},
              {kIssue, metric::kFetchActive, metric::kDeliveryActive}),
      in_code("atomics", &Savings::atomics, atomics, {nvidia}, {kIssue, metric::kAtomicsActive}),
      in_code("divergence", &Savings::divergence, divergence, {nvidia, threads},
              {kIssue, metric::kThreadsActive}),
      // These have one sure fix each, so a smaller share is worth saying.
      {"eager_attention", {}, blaming(&Savings::attention, eager_attention), 2},
      {"unaligned_matmul", {}, blaming(&Savings::alignment, unaligned_matmul), 2},
      {"layout_conversion", {}, blaming(&Savings::layout, layout_conversion), 2},
      {"compiling", {}, compiling, 2},
      {"memory_growth", {}, memory_growth, 0},
      {"out_of_memory", {}, out_of_memory, 0},
      {.id = "unexplained",
       .needs = {},
       .evaluate = blaming(&Savings::unexplained, unexplained),
       .min_share_pct = 50,
       .reported_anyway = largest_is_unexplained,
       .is_listed_last = true},
  };
}

}  // namespace

std::uint64_t gpus_at_work(const Report& report) {
  return std::max<std::uint64_t>(
      total_of(report.devices,
               [](const DeviceRow& device) { return device.span_ns > 0 ? 1U : 0U; }),
      1);
}

double share_of_span(const Report& report, std::uint64_t cost_ns) {
  const std::uint64_t span = total_of(report.devices, [](const DeviceRow& device) {
    return device.stalled ? device.busy_ns - device.time.startup.busy_ns()
                          : device.steady_span_ns() + device.doubtful_startup_ns() +
                                total_of(device.compilations, &Compilation::late_startup_ns);
  });
  // Pages can move when no work runs, so a cost can exceed the span.
  return share(cost_ns, std::max(span / gpus_at_work(report), cost_ns));
}

namespace {

/// Empty if it finds too little. What it cannot check goes into the report.
std::optional<Finding> apply(const FindingRule& rule, Report& report) {
  if (report.is_outside() && std::ranges::count(kSeenFromOutside, std::string_view(rule.id)) == 0) {
    report.unchecked.push_back({rule.id, kTakesKernels});
    return std::nullopt;
  }
  const auto stored = std::ranges::find(report.stored_findings, rule.id, &Finding::id);
  const bool is_stored = stored != report.stored_findings.end();
  const auto unmet = std::ranges::find_if(rule.needs, [&](const Need& need) {
    return (!is_stored || need.binds_stored) && !need.is_met(report);
  });
  if (unmet != rule.needs.end()) {
    report.unchecked.push_back({rule.id, unmet->reason});
    return std::nullopt;
  }
  if (std::string kernels = rule.passed_over ? rule.passed_over(report) : ""; !kernels.empty()) {
    report.unchecked.push_back({rule.id, std::move(kernels), true});
  }
  std::optional<Finding> finding = rule.evaluate(report);
  finding = is_stored ? with_stored(report, finding, *stored) : finding;
  if (!finding) {
    return std::nullopt;
  }
  finding->id = rule.id;
  finding->cost_ns /= rule.cost_is_for_one_gpu ? 1 : gpus_at_work(report);
  finding->share_pct = share_of_span(report, finding->cost_ns);
  const bool counts = finding->share_pct >= rule.min_share_pct ||
                      (rule.reported_anyway && rule.reported_anyway(report));
  return counts ? finding : std::nullopt;
}

}  // namespace

Report with_findings(Profile profile) {
  blame_usual_faults(profile.work);
  Report report = tables_of(std::move(profile));
  if (report.is_outside()) {
    report.layers.clear();  // Stacks name some, but nothing tells their GPU time.
  }
  std::vector<Finding> last;
  for (const FindingRule& rule : all_rules()) {
    if (std::optional<Finding> finding = apply(rule, report)) {
      (rule.is_listed_last ? last : report.findings).push_back(std::move(*finding));
    }
  }
  for (Finding& finding : report.findings) {
    std::erase_if(finding.part_of, [&](const std::string& id) {
      return std::ranges::count(report.findings, id, &Finding::id) == 0;
    });
    finding.next_step +=
        finding.part_of.empty() ? "" : " This is part of the idle time in other findings.";
  }
  std::ranges::stable_sort(report.findings, std::greater(), [](const Finding& finding) {
    return std::pair(finding.has_no_cost(), finding.cost_ns);
  });
  for (const Finding& finding : report.findings) {
    allow_gain(report, finding.share_pct);
  }
  report.findings.insert(report.findings.end(), last.begin(), last.end());
  report.on_largest_kernel = words_on_largest_kernel(report);
  return report;
}

}  // namespace utilyze
