#include "analysis/counters/geometry.h"

#include <algorithm>
#include <cmath>

#include "profile/counters.h"

namespace utilyze::analysis {
namespace {

constexpr double kRegisterGranule = 256;  // Per warp.
constexpr double kPartitionsPerSm = 4;    // Each has a quarter of the register file.
constexpr double kSharedGranule = 128;    // Twice that before Ampere.

constexpr std::uint32_t kMaxBlocksPerSm = 32;
constexpr std::uint32_t kMaxRegistersPerSm = 65536;
constexpr std::uint32_t kMaxSharedPerSm = 228 * 1024;

double volume(Dim3 size) { return 1.0 * size.x * size.y * size.z; }

double round_up(double value, double granule) { return std::ceil(value / granule) * granule; }

Occupancy occupancy_of(const Shape& shape, const Device& device, double warps, double warp_slots) {
  double blocks = std::min<double>(device.max_blocks_per_sm.value_or(kMaxBlocksPerSm),
                                   std::floor(warp_slots / warps));
  OccupancyLimiter limiter =
      blocks * warps < warp_slots ? OccupancyLimiter::kBlockSize : OccupancyLimiter::kNone;
  const auto allow = [&](double most, OccupancyLimiter by) {
    limiter = most < blocks ? by : limiter;
    blocks = std::min(blocks, most);
  };
  const double shared =
      1.0 * shape.shared_bytes.value_or(0) + device.reserved_shared_bytes_per_block.value_or(0);
  if (shared > 0) {
    const double granule =
        device.compute_major.value_or(8) < 8 ? 2 * kSharedGranule : kSharedGranule;
    allow(std::floor(device.shared_bytes_per_sm.value_or(kMaxSharedPerSm) /
                     round_up(shared, granule)),
          OccupancyLimiter::kSharedMemory);
  }
  if (const double registers = shape.registers.value_or(0); registers > 0) {
    const double partition =
        device.registers_per_sm.value_or(kMaxRegistersPerSm) / kPartitionsPerSm;
    const double fitting =
        std::floor(partition / round_up(registers * Counters::kWarpSize, kRegisterGranule));
    allow(std::floor(fitting * kPartitionsPerSm / warps), OccupancyLimiter::kRegisters);
  }
  blocks = std::max(blocks, 1.0);  // The kernel ran, so one block fits.
  return {static_cast<std::uint32_t>(blocks), limiter,
          std::min(100 * blocks * warps / warp_slots, 100.0)};
}

}  // namespace

Geometry geometry_of(const Shape& shape, const Device& device) {
  Geometry geometry;
  geometry.has_tensor_cores = device.compute_major.value_or(7) >= 7;
  geometry.min_tensor_peak_pct = is_geforce(device) ? 50 : 100;
  geometry.may_use_tensor_cores =
      shape.shared_bytes.value_or(kMaxSharedPerSm) >= 16384 || shape.registers.value_or(255) >= 100;
  const double blocks = volume(shape.grid);
  const double sms = device.sm_count.value_or(0);
  if (blocks == 0 || sms == 0) {
    return geometry;
  }
  const double usable_sms = shape.sm_count > 0U ? std::min<double>(*shape.sm_count, sms) : sms;
  geometry.sm_share = usable_sms / sms;
  geometry.demand = std::min(blocks, usable_sms) / sms;
  geometry.sm_pct = 100 * geometry.demand;

  const double warps = std::ceil(volume(shape.block) / Counters::kWarpSize);
  const double warp_slots = device.max_warps_per_sm.value_or(0);
  if (warps > 0 && warp_slots > 0) {
    geometry.occupancy = occupancy_of(shape, device, warps, warp_slots);
    const double block_slots = sms * geometry.occupancy->blocks_per_sm;
    const double resident = std::min(blocks, usable_sms * geometry.occupancy->blocks_per_sm);
    geometry.warps_pct = std::min(100 * resident * warps / (sms * warp_slots), 100.0);
    geometry.demand = resident / block_slots;
    geometry.waves = blocks / resident;
    geometry.warps_per_sm = blocks * warps / sms;
    geometry.fills_its_slots = blocks >= usable_sms * geometry.occupancy->blocks_per_sm;
    if (const double left_over = std::fmod(blocks, resident); left_over > 0) {
      geometry.last_wave_reach = std::min(left_over / usable_sms, 1.0);
    }
  }
  return geometry;
}

}  // namespace utilyze::analysis
