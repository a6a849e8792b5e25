// The part of a report that says where the time went, and why. docs/findings.md has the rules.
#pragma once

#include <utilyze/records.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/counters.h"
#include "report/source_line.h"

namespace utilyze {

/// What keeps a kernel from being faster.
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

  void add(const PotentialSavings& more, double part = 1) {
    grid += more.grid * part;
    occupancy += more.occupancy * part;
    bandwidth += more.bandwidth * part;
    tensor_cores += more.tensor_cores * part;
    last_wave += more.last_wave * part;
    bank_conflicts += more.bank_conflicts * part;
    divergence += more.divergence * part;
    fp64 += more.fp64 * part;
    uncoalesced += more.uncoalesced * part;
    atomics += more.atomics * part;
    unexplained += more.unexplained * part;
  }
};

/// With a device's idle time, the first three sum to its span.
struct TimeSplit {
  std::uint64_t copies_only_ns = 0;
  std::uint64_t communication_only_ns = 0;
  std::uint64_t kernels_ns = 0;                 ///< While any but communication kernels ran.
  std::optional<std::uint64_t> sms_at_work_ns;  ///< Of kernels_ns; the rest is SMs left empty.
  Source source = Source::kBound;               ///< Of sms_at_work_ns.
  std::uint64_t communication_ns = 0;           ///< Whether or not other kernels ran.
  /// Of the idle time: what first launches alone show to be start-up. Baselines are judged by it.
  std::uint64_t startup_idle_ns = 0;
  /// The same, but up to the first steady step if there is a loop. Findings leave it out.
  std::uint64_t idle_before_steady_ns = 0;
  /// Of the time of copies only: loading a model before its first step. Findings leave it out.
  std::uint64_t loading_ns = 0;
};

/// The idle time that is not start-up's.
struct Gaps {
  std::uint64_t long_ns = 0;
  std::uint64_t long_count = 0;
  std::uint64_t longest_ns = 0;
  std::uint64_t short_ns = 0;
  std::uint64_t short_count = 0;
  /// Without tracing_ns, and without the gap that even queued kernels have.
  std::uint64_t avoidable_short_ns = 0;
  std::uint64_t tracing_ns = 0;  ///< Of the short gaps: what tracing is taken to add to launches.
  std::uint64_t short_in_graphs_ns = 0;  ///< Of the avoidable time: the part before a graph's node.
  std::uint64_t in_slow_steps_ns = 0;  ///< Of the long gaps: what slow steps have beyond the usual.
  std::uint64_t in_slow_steps_count = 0;
  std::uint64_t longest_usual_ns = 0;  ///< Outside slow steps.
  // What most of the long gaps' time outside slow steps has in common, and its share in percent.
  std::string waited_for;  ///< The work that ends them.
  double waited_for_pct = 0;
  std::string open_range;  ///< The NVTX range that is open meanwhile.
  double open_range_pct = 0;
  // The lines with the most of the long gaps outside slow steps, and of the short gaps.
  std::vector<LineShare> long_lines;
  std::vector<LineShare> short_lines;
  /// Host samples gave the lines of long gaps. Otherwise they are those of the work after them.
  bool lines_are_sampled = false;
};

/// Elementwise kernels that run one after another, many times over.
struct ElementwiseRun {
  std::vector<std::string> kernels;  ///< Short names, in order; a repeated one is listed once.
  std::uint64_t length = 0;
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t saving_ns = 0;  ///< If each were one kernel.
  double dram_pct = 0;
  bool foreach = false;
  std::optional<SourceLine> at{};  ///< The line with the most of its time.
};

/// A line that waits, again and again, until the GPU has run out of work.
struct HostSync {
  SourceLine at{};
  std::uint64_t count = 0;
  std::uint64_t wait_ns = 0;
  std::uint64_t cost_ns = 0;  ///< The idle time afterwards that the host's lead would have hidden.
};

/// Device memory that the application allocated, which leaves out CUDA's own.
struct MemoryPeak {
  std::uint64_t bytes = 0;
  Time time = 0;
  std::vector<LineShare> holders{};  ///< The largest first.
};

struct Ceiling {
  std::uint64_t least_ns = 0;
  double speedup = 1;
  std::optional<double> compute_sol_pct;
  std::optional<double> memory_sol_pct;
  Source source = Source::kBound;
};

/// Means over the busy time.
struct Clocks {
  std::optional<double> sm_mhz;
  std::optional<double> memory_mhz;
  std::optional<double> power_w;
  std::optional<double> power_limit_w;
  std::optional<double> throttled_pct;
  std::vector<std::string> throttle_reasons;
};

/// One process's work on one GPU.
struct ProcessTime {
  DeviceId device = 0;
  std::uint64_t span_ns = 0;
  std::uint64_t busy_ns = 0;
  std::uint64_t compute_ns = 0;
  std::uint64_t communication_ns = 0;
  std::uint64_t exposed_communication_ns = 0;
  std::uint64_t kernel_count = 0;
  Time start = 0;
};

struct Finding {
  std::string id{};
  std::string message{};
  std::uint64_t cost_ns = 0;       ///< The mean for a GPU.
  double share_pct = 0;            ///< Of the span without start-up's idle time.
  std::optional<Source> source{};  ///< Empty if times alone give it.
  std::vector<std::string> evidence{};
  std::string next_step{};
  std::vector<SourceLine> lines{};  ///< Where to look, the most important first.
};

inline constexpr const char* kNotApplicable = "not applicable";

/// A cause that the traces can say nothing about.
struct Unchecked {
  std::string id;
  std::string reason;
};

}  // namespace utilyze
