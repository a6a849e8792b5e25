// The counters that are worked out from several of CUPTI's.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace utilyze::nvidia {

inline constexpr std::array<std::string_view, 2> kExactAtomicsParts{
    "lts__t_sectors_op_red.max.pct_of_peak_sustained_elapsed",
    "lts__t_sectors_op_atom.max.pct_of_peak_sustained_elapsed"};

/// The sampler tells the atomics' share only of all slices together.
inline constexpr std::array<std::string_view, 5> kSampledAtomicsParts{
    "lts__average_t_sector_op_red.pct", "lts__average_t_sector_op_atom.pct",
    "lts__t_sectors.max.per_cycle_elapsed", "lts__t_sectors.avg.per_cycle_elapsed",
    "lts__t_sectors.sum.per_cycle_elapsed"};

/// From the values of either list. A slice of L2 takes one atomic sector a cycle, and contended
/// atomics all go to one slice, so a mean would hide them.
inline double atomics_pct(std::span<const double> parts) {
  const double atomics = parts[0] + parts[1];
  if (parts.size() == kExactAtomicsParts.size()) {
    return atomics;
  }
  const double busiest = parts[2];
  const double mean = parts[3];
  const double all = parts[4];
  if (all == 0) {
    return 0;
  }
  // Other traffic spreads evenly, and one slice has at most all the atomics.
  return std::max(std::min(100 * busiest - (100 - atomics) * mean, atomics * all), 0.0);
}

/// What the SMs fetch, counted where L2 sends it. That takes none of the SMs' own counters.
/// Requests of several SMs that are merged on their way count once, so it can be a fifth lower.
inline constexpr std::array<std::string_view, 3> kFetchAtL2Parts{
    "lts__average_t_sector_srcunit_tex_op_read.pct", "lts__t_sectors.sum",
    "sm__cycles_elapsed.sum"};

inline double fetch_pct(std::span<const double> parts) {
  constexpr double kPeakSectorsPerCycle = 4;
  const double sectors = parts[1];
  return sectors == 0 ? 0 : parts[0] * sectors / (kPeakSectorsPerCycle * parts[2]);
}

}  // namespace utilyze::nvidia
