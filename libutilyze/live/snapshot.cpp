#include "live/snapshot.h"

#include <algorithm>
#include <ctime>

#include "trace/metrics.h"

namespace utilyze::live {

namespace {

constexpr FieldInfo counter_field(std::string_view key) {
  const MetricInfo& info = *metric::find(key);
  return {key, Unit::kPercent, info.heading, info.description};
}

}  // namespace

constexpr std::array<FieldInfo, kFieldCount> kFields{{
    {"busy", Unit::kPercent, "Busy", "Time in which any kernel ran, as in nvidia-smi"},
    counter_field(metric::kSmActive),
    counter_field(metric::kWarpsActive),
    counter_field(metric::kTensorActive),
    counter_field(metric::kDramActive),
    {"compute_sol", Unit::kPercent, "Compute SOL", "Use of the busiest compute unit, of its peak"},
    {"memory_sol", Unit::kPercent, "Memory SOL", "Use of the memory's bandwidth, of its peak"},
    {"memory_used", Unit::kBytes, "Memory", "Device memory in use"},
    {"memory_total", Unit::kBytes, "Total memory", "Device memory installed"},
    {"power", Unit::kWatts, "Power", "Power drawn"},
    {"power_limit", Unit::kWatts, "Power limit", "Power at which the GPU slows down"},
    {"pcie_tx", Unit::kBytesPerSecond, "PCIe tx", "PCIe traffic from the GPU"},
    {"pcie_rx", Unit::kBytesPerSecond, "PCIe rx", "PCIe traffic to the GPU"},
    {"nvlink_tx", Unit::kBytesPerSecond, "NVLink tx", "NVLink traffic from the GPU"},
    {"nvlink_rx", Unit::kBytesPerSecond, "NVLink rx", "NVLink traffic to the GPU"},
    {"temperature", Unit::kCelsius, "Temperature", "Temperature of the GPU's chip"},
    {"sm_clock", Unit::kHertz, "SM clock", "Clock rate of the SMs"},
}};

std::string FieldInfo::key() const {
  constexpr std::array kSuffixes{"_pct",     "_bytes", "_watts", "_bytes_per_second",
                                 "_celsius", "_hertz"};
  return std::string(name) + kSuffixes.at(static_cast<std::size_t>(unit));
}

void SampleMeans::add(std::string_view metric, double pct, Time length) {
  if (is_possible_sample(pct) && length != 0) {
    auto found = sums_.find(metric);
    if (found == sums_.end()) {
      found = sums_.emplace(metric, Mean{}).first;
    }
    found->second.add(std::min(pct, 100.0), static_cast<double>(length));
  }
}

void SampleMeans::add(const SampleMeans& more) {
  for (const auto& [key, sum] : more.sums_) {
    sums_[key].add(sum);
  }
}

Readings SampleMeans::counters() const {
  const auto mean = [&](std::string_view key) -> Reading {
    const auto found = sums_.find(key);
    if (found == sums_.end()) {
      return Status::error("the samples lack " + std::string(key));
    }
    return *found->second.value();
  };
  Readings readings;
  for (const Field field : kKernelFields) {
    readings.at(field) = mean(kFields.at(field).name);
  }
  Counters counters;
  for (const auto& [key, sum] : sums_) {
    counters.set(key, Value{*sum.value(), Source::kSampled});
  }
  for (const auto& [field, unit] :
       {std::pair(kComputeSol, SolUnit::kCompute), std::pair(kMemorySol, SolUnit::kMemory)}) {
    const std::optional<Value> sol = counters.sol(unit);
    const auto lacking =
        std::ranges::find_if(metric::kBuiltIn, [&, wanted = unit](const MetricInfo& info) {
          return info.sol == wanted && !counters[info.key];
        });
    const bool is_named = lacking != metric::kBuiltIn.end();
    readings.at(field) = sol ? Reading(sol->pct) : mean(is_named ? lacking->key : "a unit");
  }
  return readings;
}

Time cpu_time() { return static_cast<Time>(std::clock()) * (kSecond / CLOCKS_PER_SEC); }

}  // namespace utilyze::live
