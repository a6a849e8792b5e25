// What holds kernels back. docs/kernels.md has the rules.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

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

/// Whose code a kernel is, and in which language if it is the user's. One that is unknown has no
/// library's name, and is checked as if it were the user's.
enum class KernelOrigin : std::uint8_t { kUnknown, kLibrary, kCuda, kTriton };

constexpr auto enum_names(KernelOrigin /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "library", "cuda", "triton"});
}

constexpr bool is_surely_users(KernelOrigin origin) {
  return origin == KernelOrigin::kCuda || origin == KernelOrigin::kTriton;
}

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
  double spills = 0;
  double unexplained = 0;  ///< Not a saving, but the time for which no limit is known.
  // The findings fill these in, from what the work belongs to.
  double attention = 0;
  double alignment = 0;
  double layout = 0;

  /// Each with the id of its finding.
  static constexpr auto kParts =
      std::to_array<std::pair<double PotentialSavings::*, std::string_view>>({
          {&PotentialSavings::grid, "small_grid"},
          {&PotentialSavings::occupancy, "low_occupancy"},
          {&PotentialSavings::bandwidth, "bandwidth_bound"},
          {&PotentialSavings::tensor_cores, "tensor_cores_unused"},
          {&PotentialSavings::last_wave, "last_wave"},
          {&PotentialSavings::bank_conflicts, "bank_conflicts"},
          {&PotentialSavings::divergence, "divergence"},
          {&PotentialSavings::fp64, "fp64"},
          {&PotentialSavings::uncoalesced, "uncoalesced"},
          {&PotentialSavings::atomics, "atomics"},
          {&PotentialSavings::spills, "register_spills"},
          {&PotentialSavings::unexplained, "unexplained"},
          {&PotentialSavings::attention, "eager_attention"},
          {&PotentialSavings::alignment, "unaligned_matmul"},
          {&PotentialSavings::layout, "layout_conversion"},
      });

  void add(const PotentialSavings& more, double part = 1) {
    for (const auto& [saving, id] : kParts) {
      this->*saving += more.*saving * part;
    }
  }

  [[nodiscard]] double largest_gain() const {
    double most = 0;
    for (const auto& [saving, id] : kParts) {
      most = saving == &PotentialSavings::unexplained ? most : std::max(most, this->*saving);
    }
    return most;
  }
};

}  // namespace utilyze
