// The comparison of all but kernels' time: launches, idle time, copies and unified memory.
#include <set>

#include "analysis/units.h"
#include "gate/comparison.h"
#include "gate/explanation.h"

namespace utilyze::gate {
namespace {

// These depend on the host, and on what else it is doing.
constexpr double kIdleDrift = 0.2;
constexpr double kHostDrift = 0.1;
constexpr double kMigrationDrift = 0.02;

// Differences below these are too small to matter, whatever their ratio.
constexpr double kLeastCopiedBytes = 1U << 20U;
constexpr double kLeastMigratedBytes = 1U << 16U;
constexpr double kLeastFaults = 8;

std::optional<Observation> as_it_is(std::optional<double> value) {
  return value ? std::optional(Observation{*value, *value}) : std::nullopt;
}

}  // namespace

// Faster kernels leave more idle time between them, so it counts only if the span follows it.
Change Comparison::idle() const {
  const auto span = [](const Run& run) { return run.busy_ns + run.steady_idle_ns(); };
  const double base_span = middle(base_, span);
  const double next_span = middle(next_, span);
  const double margin = budget_.threshold_pct / 100 * base_span;
  Change change{"idle_share", "Idle share", Unit::kPercent};
  if (base_.front().exact || next_.front().exact) {
    change.explanation = "not judged: exact counters stall the program";
    return change;
  }
  const auto idle = [](const Run& run) {
    return Observation{run.steady_idle_ns(),
                       std::max(run.steady_idle_ns() - run.longest_gaps_ns, 0.0)};
  };
  measure(change, idle, Rule{budget_.threshold_pct / 100, kIdleDrift, margin});
  const double was = change.base.value_or(0);
  const double now = change.next.value_or(0);
  if ((now > was ? next_span - base_span : base_span - next_span) <= margin) {
    change.explanation = change.verdict == Verdict::kSame ? "" : "the span did not follow it";
    change.verdict = Verdict::kSame;
  } else if (change.verdict != Verdict::kSame) {
    add_causes(change.explanation, {"idle time " + from_to(was, now, Unit::kNanoseconds)});
  }
  change.base = analysis::share(was, base_span);
  change.next = analysis::share(now, next_span);
  return change;
}

void Comparison::add_transfers(const std::string& kind, std::vector<Change>& totals) const {
  const auto of = [&](const Run& run) {
    return run.transfers.contains(kind) ? run.transfers.at(kind) : TransferFigures{};
  };
  std::vector<std::string> causes;
  for (const auto& [label, member] : {std::pair("calls ", &TransferFigures::count),
                                      std::pair("pageable ", &TransferFigures::pageable_count)}) {
    const auto number = [&, part = member](const Run& run) { return of(run).*part; };
    if (middle(base_, number) != middle(next_, number)) {
      causes.push_back(label + from_to(middle(base_, number), middle(next_, number), Unit::kCount));
    }
  }
  const double threshold = budget_.threshold_pct / 100;
  const auto add = [&](const char* what, Unit unit, const Observe& observe, const Rule& rule) {
    Change change{kind + "_" + what, analysis::spaced(kind) + ", " + what, unit};
    measure(change, observe, rule);
    if (change.verdict != Verdict::kSame) {
      add_causes(change.explanation, causes);
    }
    totals.push_back(change);
  };
  if (kind != "memset") {
    add("bytes", Unit::kBytes, [&](const Run& run) { return as_it_is(of(run).bytes); },
        {threshold, cut_by_time_ ? kHostDrift : 0, kLeastCopiedBytes - 1});
  }
  add("time", Unit::kNanoseconds, [&](const Run& run) { return as_it_is(of(run).total_ns); },
      {threshold, kHostDrift, threshold * base_ns_});
}

void Comparison::add_other_totals(std::vector<Change>& totals) const {
  measure(
      totals.emplace_back(Change{"launches", "Launches", Unit::kCount}),
      [](const Run& run) { return as_it_is(run.sum(&KernelFigures::count)); }, std::nullopt);
  totals.push_back(idle());
  std::set<std::string> kinds;
  for (const Side* side : {&base_, &next_}) {
    for (const Run& run : *side) {
      for (const auto& [kind, transfer] : run.transfers) {
        kinds.insert(kind);
      }
    }
  }
  for (const std::string& kind : kinds) {
    add_transfers(kind, totals);
  }
  const auto add = [&](Change change, std::optional<double> Run::* part, double drift,
                       double floor) {
    measure(
        change, [part](const Run& run) { return as_it_is(run.*part); },
        Rule{budget_.threshold_pct / 100, cut_by_time_ ? kHostDrift : drift, floor});
    totals.push_back(change);
  };
  add({"gpu_faults", "GPU faults", Unit::kCount}, &Run::gpu_faults, kHostDrift, kLeastFaults);
  add({"cpu_faults", "CPU faults", Unit::kCount}, &Run::cpu_faults, kHostDrift, kLeastFaults);
  add({"migrated_bytes", "Migrated bytes", Unit::kBytes}, &Run::migrated_bytes, kMigrationDrift,
      kLeastMigratedBytes - 1);
}

}  // namespace utilyze::gate
