#include "gate/quantities.h"

#include "base/arithmetic.h"
#include "report/units.h"
#include "trace/unit_counters.h"

namespace utilyze::gate {
namespace {

std::optional<Reading> exactly(std::optional<double> value) {
  return value ? std::optional(Reading{*value, *value, *value}) : std::nullopt;
}

std::optional<Reading> reading_of(const std::optional<Value>& value) {
  if (!value) {
    return std::nullopt;
  }
  const double error = value->error.value_or(0);
  return Reading{value->pct, value->source == Source::kBound ? 0 : value->pct - error,
                 value->pct + error, value};
}

std::optional<Reading> copied_bytes(const Run& run) {
  double sum = 0;
  for (const auto& [kind, transfer] : run.transfers) {
    if (kind != "memset" && !transfer.bytes) {
      return std::nullopt;
    }
    sum += kind == "memset" ? 0 : transfer.bytes.value_or(0);
  }
  return run.copies_recorded ? exactly(sum) : std::nullopt;
}

std::optional<Reading> idle_share(const Run& run) {
  const double idle = run.steady_idle_ns();
  return run.exact ? std::nullopt : exactly(share(idle, idle + run.busy_ns));
}

std::optional<Reading> most_registers(const KernelFigures& kernel) {
  std::optional<std::uint32_t> most;
  for (const LaunchShape& shape : kernel.shapes) {
    most = std::max(most, shape.registers);
  }
  return exactly(most);
}

std::vector<Quantity> all_quantities() {
  std::vector<Quantity> all{
      Quantity{"gpu_time_ms", false,
               [](const Run& run) { return exactly(run.sum(&KernelFigures::total_ns) / 1e6); },
               [](const KernelFigures& kernel) { return exactly(kernel.total_ns / 1e6); }, true},
      Quantity{"launches", false,
               [](const Run& run) { return exactly(run.sum(&KernelFigures::count)); },
               [](const KernelFigures& kernel) { return exactly(kernel.count); }, true},
      Quantity{"median_us", false, nullptr,
               [](const KernelFigures& kernel) { return exactly(kernel.median_ns / 1e3); }},
      Quantity{"registers", false, nullptr, most_registers},
      Quantity{
          "step_ms", false,
          [](const Run& run) { return run.steps ? exactly(run.steps->ns / 1e6) : std::nullopt; }},
      Quantity{
          "flops_pct", true,
          [](const Run& run) { return run.steps ? exactly(run.steps->flops_pct) : std::nullopt; }},
      Quantity{"idle_pct", true, idle_share},
      Quantity{"copied_bytes", false, copied_bytes, nullptr, true},
      Quantity{"gpu_faults", false, [](const Run& run) { return exactly(run.gpu_faults); }, nullptr,
               true},
      Quantity{"cpu_faults", false, [](const Run& run) { return exactly(run.cpu_faults); }, nullptr,
               true},
      Quantity{"migrated_bytes", false, [](const Run& run) { return exactly(run.migrated_bytes); },
               nullptr, true},
  };
  auto next = all.begin();
  for (const MetricInfo& info : metric::kNamed) {
    const auto read = [key = info.key](const auto& owner) {
      return reading_of(owner.counters[key]);
    };
    next = all.insert(next, {info.key, true, read, read}) + 1;
  }
  return all;
}

}  // namespace

std::span<const Quantity> quantities() {
  static const std::vector<Quantity> kAll = all_quantities();
  return kAll;
}

}  // namespace utilyze::gate
