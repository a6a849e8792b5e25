// What a launch's grid, block, registers and shared memory allow at most.
#pragma once

#include <utilyze/records.h>

#include <optional>

#include "profile/limits.h"
#include "trace/metrics.h"

namespace utilyze::analysis {

inline constexpr std::string_view kGeForce = "GeForce";

constexpr bool is_geforce(const Device& device) {
  return device.name.find(kGeForce) != std::string_view::npos;
}

struct Geometry {
  std::optional<double> sm_pct;     ///< Empty if the grid or the number of SMs is unknown.
  std::optional<double> warps_pct;  ///< Empty if the block or the warps per SM are unknown too.
  /// The share of the device's block slots that it fills, at most 1: how far it crowds others out.
  double demand = 1;
  /// Kernels that use tensor cores stage tiles in shared memory or hold them in many registers.
  bool may_use_tensor_cores = true;
  std::optional<Occupancy> occupancy{};  ///< Empty if the block or the warps per SM are unknown.
  /// The share of the device's SMs that the launch may use: below 1 in a green context.
  double sm_share = 1;

  double waves = 0;         ///< The grid over the blocks that the SMs hold at once; 0 if unknown.
  double warps_per_sm = 0;  ///< That pass through each of the device's SMs in a launch.
  bool fills_its_slots = true;  ///< The grid has at least the blocks that the SMs hold at once.
  double last_wave_reach = 1;   ///< The share of the usable SMs that the last wave has blocks for.

  bool has_tensor_cores = true;  ///< The device has them, as far as is known.
  /// What the tensor counter may top out at: 50 on GeForce cards, if the sums are in FP32.
  double min_tensor_peak_pct = 100;

  /// The upper bound on the metric, in percent; empty if there is none, or it is unknown.
  [[nodiscard]] std::optional<double> bound(std::string_view key) const {
    if (key == metric::kSmActive) {
      return sm_pct;
    }
    return key == metric::kWarpsActive ? warps_pct : std::nullopt;
  }
};

/// Limits that `device` does not give are taken at the highest of any GPU, so a bound stays a
/// bound.
Geometry geometry_of(const Shape& shape, const Device& device);

}  // namespace utilyze::analysis
