#include "gate/quantities.h"

#include "base/arithmetic.h"
#include "trace/unit_counters.h"

namespace utilyze::gate {
namespace {

std::optional<double> copied_bytes(const Run& run) {
  double sum = 0;
  for (const auto& [kind, transfer] : run.transfers) {
    if (kind != "memset" && !transfer.bytes) {
      return std::nullopt;
    }
    sum += kind == "memset" ? 0 : transfer.bytes.value_or(0);
  }
  return run.copies_recorded ? std::optional(sum) : std::nullopt;
}

std::optional<double> idle_share(const Run& run) {
  const double idle = run.steady_idle_ns();
  return run.exact ? std::nullopt : std::optional(share(idle, idle + run.busy_ns));
}

std::optional<double> most_registers(const KernelFigures& kernel) {
  std::optional<std::uint32_t> most;
  for (const LaunchShape& shape : kernel.shapes) {
    most = std::max(most, shape.registers);
  }
  return most;
}

Reading median_us(const KernelFigures& kernel) {
  const auto at = [&](double part) {
    return static_cast<double>(kernel.medians.quantile(part)) / 1e3;
  };
  Reading reading = kernel.median_ns / 1e3;
  if (kernel.medians.bins.size() > 1) {
    reading.between = {at(0.1), at(0.9)};
  }
  return reading;
}

std::vector<Quantity> all_quantities() {
  std::vector<Quantity> all{
      {"gpu_time_ms", false, [](const Run& run) { return run.sum(&KernelFigures::total_ns) / 1e6; },
       [](const KernelFigures& kernel) { return kernel.total_ns / 1e6; }, true},
      {"launches", false, [](const Run& run) { return run.sum(&KernelFigures::count); },
       &KernelFigures::count, true},
      {"median_us", false, nullptr, median_us},
      {"registers", false, nullptr, most_registers},
      {"step_ms", false,
       [](const Run& run) {
         return run.steps ? std::optional(run.steps->ns / 1e6) : std::nullopt;
       }},
      {"flops_pct", true,
       [](const Run& run) { return run.steps ? run.steps->flops_pct : std::nullopt; }},
      {"idle_pct", true, idle_share},
      {"copied_bytes", false, copied_bytes, nullptr, true},
      {"gpu_faults", false, &Run::gpu_faults, nullptr, true},
      {"cpu_faults", false, &Run::cpu_faults, nullptr, true},
      {"migrated_bytes", false, &Run::migrated_bytes, nullptr, true},
  };
  auto next = all.begin();
  for (const MetricInfo& info : metric::kNamed) {
    const auto read = [key = info.key](const auto& owner) { return owner.counters[key]; };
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
