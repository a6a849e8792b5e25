// The rules that findings.cpp lists in its table.
//
// A rule gives its finding however small the cost is, and leaves out the id and the share.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/arithmetic.h"
#include "report/report.h"

namespace utilyze {

inline constexpr std::size_t kMaxEvidence = 3;
/// The share of the span that most findings need.
inline constexpr double kMinSharePct = 5;

/// The sum over all devices of `part(device)`.
template <class Part>
std::uint64_t sum_of(const Report& report, const Part& part) {
  std::uint64_t sum = 0;
  for (const DeviceRow& device : report.devices) {
    add_to(sum, std::invoke(part, device));
  }
  return sum;
}

inline std::uint64_t time_of(const Report& report, std::uint64_t TimeSplit::* part) {
  return sum_of(report, [part](const DeviceRow& device) { return device.time.*part; });
}

/// The sum over the main loops of one part of what their slow steps take.
inline std::uint64_t of_slow_steps(const Report& report, std::uint64_t SlowSteps::* part) {
  std::uint64_t sum = 0;
  for (const LoopRow& loop : report.loops) {
    add_to(sum, loop.is_main ? loop.slow.*part : 0);
  }
  return sum;
}

/// The number of GPUs that had work, but at least 1.
std::uint64_t gpus_at_work(const Report& report);

/// The share of a GPU's span, without start-up's idle time, that a cost for one GPU makes up.
double share_of_span(const Report& report, std::uint64_t cost_ns);

// idle_findings.cpp
std::optional<Finding> gpu_idle(const Report& report);
std::optional<Finding> launch_bound(const Report& report);
std::optional<Finding> host_sync(const Report& report);

// step_findings.cpp
std::optional<Finding> slow_steps(const Report& report);
std::optional<Finding> unfused(const Report& report);

// kernel_findings.cpp
std::optional<Finding> small_grid(const Report& report);
std::optional<Finding> low_occupancy(const Report& report);
std::optional<Finding> bandwidth_bound(const Report& report);
std::optional<Finding> tensor_cores_unused(const Report& report);
/// The cost is the time of the kernels for which no bottleneck is known.
std::optional<Finding> unexplained(const Report& report);

// code_findings.cpp
std::optional<Finding> last_wave(const Report& report);
std::optional<Finding> bank_conflicts(const Report& report);
std::optional<Finding> divergence(const Report& report);
std::optional<Finding> fp64(const Report& report);
std::optional<Finding> uncoalesced(const Report& report);
std::optional<Finding> atomics(const Report& report);

// traffic_findings.cpp
std::optional<Finding> transfer_bound(const Report& report);
std::optional<Finding> exposed_communication(const Report& report);
std::optional<Finding> um_thrashing(const Report& report);
/// Whether pages moved back and forth so often that it is worth saying whatever it cost.
bool bounces_often(const Report& report);

// straggler.cpp
/// The cost is what each of the other GPUs loses.
std::optional<Finding> straggler(const Report& report);
/// Whether several GPUs or processes are known to work on one job.
bool has_peers(const Report& report);

}  // namespace utilyze
