// What holds kernels back. docs/findings.md has the rules.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace utilyze {

/// What keeps a kernel from being faster. Summaries store times in this order, so add at the end.
enum class Bottleneck : std::uint8_t {
  kTensor,
  kIssue,
  kBandwidth,
  kGrid,
  kOccupancy,
  kLatency,
  kCommunication,
  kL2,
  kL1,
  kSharedMemory,
  kFp64,
  kSfu,
  kAtomics,
};

constexpr auto enum_names(Bottleneck /*tag*/) {
  return std::to_array<std::string_view>({"tensor", "issue", "bandwidth", "grid", "occupancy",
                                          "latency", "communication", "l2", "l1", "shared_memory",
                                          "fp64", "sfu", "atomics"});
}

/// What keeps an SM from holding more of a kernel's warps.
enum class OccupancyLimiter : std::uint8_t { kNone, kRegisters, kSharedMemory, kBlockSize };

constexpr auto enum_names(OccupancyLimiter /*tag*/) {
  return std::to_array<std::string_view>({"none", "registers", "shared_memory", "block_size"});
}

/// What CUDA's occupancy calculator gives, which assumes a grid that is large enough.
struct Occupancy {
  std::uint32_t blocks_per_sm = 0;
  OccupancyLimiter limiter = OccupancyLimiter::kNone;
  double pct = 0;

  friend bool operator==(const Occupancy&, const Occupancy&) = default;
};

/// The nanoseconds that removing each bottleneck could gain.
struct PotentialSavings {
  double grid = 0;
  double occupancy = 0;
  double bandwidth = 0;
  double tensor_cores = 0;
  double last_wave = 0;
  double bank_conflicts = 0;
  double divergence = 0;
  double fp64 = 0;
  double uncoalesced = 0;
  double atomics = 0;
  double unexplained = 0;  ///< Not a saving, but the time for which no limit is known.
  // The findings fill these in, from what the work belongs to.
  double attention = 0;
  double alignment = 0;
  double layout = 0;

  static constexpr std::array kParts{
      &PotentialSavings::grid,        &PotentialSavings::occupancy,
      &PotentialSavings::bandwidth,   &PotentialSavings::tensor_cores,
      &PotentialSavings::last_wave,   &PotentialSavings::bank_conflicts,
      &PotentialSavings::divergence,  &PotentialSavings::fp64,
      &PotentialSavings::uncoalesced, &PotentialSavings::atomics,
      &PotentialSavings::unexplained, &PotentialSavings::attention,
      &PotentialSavings::alignment,   &PotentialSavings::layout};

  void add(const PotentialSavings& more, double part = 1) {
    for (const auto saving : kParts) {
      this->*saving += more.*saving * part;
    }
  }
};

}  // namespace utilyze
