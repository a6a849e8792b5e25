#include "analysis/limits/code_causes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/limits/unit_use.h"
#include "report/demangle.h"
#include "trace/unit_counters.h"

namespace utilyze::analysis {
namespace {

using enum Bottleneck;

// The counters of L1, shared memory, fetch and delivery all have one peak: a pass of 128 bytes in
// each cycle of each SM. An SM can issue four instructions in that cycle.
constexpr double kInstructionsPerPass = 4;
/// What L2's counter shows for one point of those: from hits in the near half to misses.
constexpr double kLeastL2PerPass = 2.5;
constexpr double kMostL2PerPass = 4;
constexpr double kMostL2PerDram = 0.6;
constexpr double kUsualCyclesPerNs = 1.75;

/// No fix is promised to make a kernel more than 50 times as fast.
constexpr double kLeastShareLeft = 0.02;

// A pass through shared memory without conflicts brings each thread a word, and an instruction
// seldom uses up more than one. Stores make passes too, but seldom two for each load.
constexpr double kMaxCleanPassesPerInstruction = 1;
constexpr double kMaxCleanPassesPerDelivery = 3;
constexpr double kMinConflictingPct = 30;
/// Tensor cores can take their operands from shared memory without any instruction or delivery.
constexpr double kMaxPassesPerTensor = 2.5;
constexpr double kMaxTensorOfPlainCode = 10;

// Loads are uncoalesced if they fetch this many times what they deliver, and enough to matter.
constexpr double kMinFetchedPerDelivered = 1.5;
constexpr double kMinFetchPct = 4;
/// Asynchronous copies fetch without passes through L1.
constexpr double kMaxFetchedPerPass = 4;
/// A coalesced access takes one to four passes through L1, and other instructions take none.
constexpr double kMaxCoalescedPassesPerInstruction = 3;
// With fewer passes than that, they must be many all the same, and move little.
constexpr double kMinScatteredPassesPerInstruction = 0.6;
constexpr double kMinScatteredPct = 10;
constexpr double kMaxMovedByScatteredPasses = 0.65;

// The slow paths of sinf and printf take up to the first of these, and seldom run. From the second
// on, local memory is seldom idle, and from the third it is named even without counters.
constexpr std::uint32_t kMaxColdLocalBytes = 48;
constexpr std::uint32_t kMuchLocalBytes = 256;
constexpr std::uint32_t kLocalBytesBeyondDoubt = 512;
constexpr double kMinLocalShareOfPasses = 0.2;
constexpr double kMinRewritingPct = 10;
constexpr double kShareLeftWithoutCounters = 0.1;

/// Doubles take many more instructions, for conversions, divisions and functions such as exp.
constexpr double kMostInstructionsLeftByFloats = 0.3;
// The FP64 units work this much in a kernel that waits for nothing else, or for the conversions;
// and this much in one whose doubles keep it from the peak of another unit.
constexpr double kMinFp64Pct = 15;
constexpr double kMinFp64PctBesideALimit = 30;

/// Below this share of a warp's threads, its branches are taken to diverge.
constexpr double kDivergentShare = 0.625;

/// Beyond this many waves, the last is at most a fifth of the time.
constexpr double kMaxWaves = 4;
/// Every kernel leaves some SMs empty as it starts and ends.
constexpr double kMaxSmActiveOfALastWave = 85;

/// The types of its parameters tell. Only a kernel whose name has none is judged by the name.
bool wants_doubles(std::string_view mangled_name) {
  const std::string name = demangle(std::string(mangled_name));
  if (const std::size_t types = name.find_first_of("<("); types != std::string::npos) {
    return name.find("double", types) != std::string::npos;
  }
  return std::ranges::any_of(
      std::array{"double", "f64", "fp64", "float64", "dgemm", "zgemm"},
      [&](const char* word) { return name.find(word) != std::string::npos; });
}

/// Each rule gives the share of its time that the kernel would still need: 1 if the cause does not
/// show. A counter that is missing counts against the cause.
class Rules : KernelEvidence {
 public:
  explicit Rules(const KernelEvidence& kernel) : KernelEvidence(kernel), use_(counters, geometry) {}

  // The grid must leave SMs without a block in its last wave, and the counter must show them empty.
  [[nodiscard]] double last_wave() const {
    const std::optional<Value> sm = counters[metric::kSmActive];
    const double active = top_of(sm) / geometry.sm_share;
    if (!sm || sm->source == Source::kBound || active > kMaxSmActiveOfALastWave ||
        geometry.waves <= 1 || geometry.waves > kMaxWaves) {
      return 1;
    }
    return std::max({1 - (1 - geometry.last_wave_reach) / std::ceil(geometry.waves), active / 100,
                     use_.memory_share()});
  }

  [[nodiscard]] double spills() const {
    if (!counters[metric::kIssueActive] || !counters[metric::kDramActive]) {
      return shape.local_bytes >= kLocalBytesBeyondDoubt ? kShareLeftWithoutCounters : 1;
    }
    return uses_local_memory() ? use_.share_without({kBandwidth, kL2, kL1}) : 1;
  }

  [[nodiscard]] double bank_conflicts() const {
    const double passes =
        pct(metric::kSharedActive) - kMaxPassesPerTensor * top(metric::kTensorActive);
    const bool shows = passes / geometry.sm_share >= kMinConflictingPct &&
                       (passes > kMaxCleanPassesPerInstruction * instructions() ||
                        passes > kMaxCleanPassesPerDelivery * top(metric::kDeliveryActive));
    return shows ? std::max(use_.share_without({kSharedMemory, kL1}),
                            global_passes() / geometry.sm_share / kAttainable)
                 : 1;
  }

  [[nodiscard]] double uncoalesced() const {
    if (use_.pct_of(metric::kTensorActive) >= kMaxTensorOfPlainCode || limit == kIssue ||
        limit == kAtomics) {
      return 1;
    }
    if (fetches_too_much()) {
      return std::max(pct(metric::kDeliveryActive) / pct(metric::kFetchActive),
                      use_.share_without({kBandwidth, kL2, kL1}));
    }
    return scatters() ? use_.share_without({kL2, kL1}) : 1;
  }

  [[nodiscard]] double atomics() const {
    return limit == kAtomics ? use_.share_without({kAtomics}) : 1;
  }

  [[nodiscard]] double fp64() const {
    const bool has_other_limit = use_.saturated().value_or(kSfu) != kSfu;
    if (bottom_of(counters[metric::kFp64Active]) / geometry.sm_share <
            (has_other_limit ? kMinFp64PctBesideALimit : kMinFp64Pct) ||
        wants_doubles(shape.name)) {
      return 1;
    }
    return std::max(
        std::min(use_.pct_of(metric::kIssueActive) / kAttainable, kMostInstructionsLeftByFloats),
        use_.share_without({kFp64, kIssue, kSfu}));
  }

  [[nodiscard]] double divergence() const {
    const std::optional<double> threads = counters.threads_per_warp();
    return limit == kIssue && threads &&
                   top(metric::kThreadsActive) < kDivergentShare * pct(metric::kIssueActive)
               ? std::max(*threads / Counters::kWarpSize, use_.share_without({kIssue}))
               : 1;
  }

 private:
  [[nodiscard]] double pct(std::string_view key) const {
    return counters[key].value_or(Value{}).pct;
  }
  [[nodiscard]] double top(std::string_view key) const { return top_of(counters[key]); }
  [[nodiscard]] double instructions() const {
    return kInstructionsPerPass * top(metric::kIssueActive);
  }
  /// Those through L1 for global and local memory, at least.
  [[nodiscard]] double global_passes() const {
    return pct(metric::kL1Active) - top(metric::kSharedActive);
  }

  [[nodiscard]] bool fetches_too_much() const {
    const double fetched = pct(metric::kFetchActive);
    return fetched >= kMinFetchPct && fetched <= kMaxFetchedPerPass * top(metric::kL1Active) &&
           fetched >= kMinFetchedPerDelivered * pct(metric::kDeliveryActive) &&
           bottom_of(counters[metric::kFetchActive]) > top(metric::kDeliveryActive);
  }

  // Where every thread has a cache line of its own, each takes a pass, which moves only its word.
  // What passes move is either delivered to threads, or is stored and then shows in L2.
  [[nodiscard]] bool scatters() const {
    const double passes = global_passes();
    if (passes > kMaxCoalescedPassesPerInstruction * instructions()) {
      return true;
    }
    const double loaded = std::max(top(metric::kDeliveryActive) - pct(metric::kSharedActive), 0.0);
    const double stored =
        std::max(pct(metric::kL2Active) / kLeastL2PerPass - pct(metric::kFetchActive), 0.0);
    return counters[metric::kL2Active] && passes >= kMinScatteredPct &&
           passes > kMinScatteredPassesPerInstruction * instructions() &&
           loaded + stored < kMaxMovedByScatteredPasses * passes;
  }

  [[nodiscard]] bool uses_local_memory() const {
    const std::uint32_t bytes = shape.local_bytes.value_or(0);
    // The passes that it takes to write all of it once. Reading it takes as many.
    const double filling = 100 * geometry.warps_per_sm * bytes / sizeof(float) /
                           (std::max(launch_ns, 1.0) * kUsualCyclesPerNs);
    const double passes = top(metric::kL1Active) - pct(metric::kSharedActive);
    // Stores to local memory go through to L2, where neither loads nor DRAM explain them.
    const double rewriting = pct(metric::kL2Active) - kMostL2PerPass * top(metric::kFetchActive) -
                             kMostL2PerDram * top(metric::kDramActive);
    if (bytes == 0 || filling > passes) {
      return false;
    }
    return bytes >= kMuchLocalBytes ||
           (bytes > kMaxColdLocalBytes && 2 * filling >= kMinLocalShareOfPasses * passes) ||
           (rewriting >= kMinRewritingPct && (bytes > kMaxColdLocalBytes || !scatters()));
  }

  UnitUse use_;
};

}  // namespace

PotentialSavings code_causes(const KernelEvidence& kernel) {
  const Rules rules(kernel);
  const auto gain = [](double left) { return 1 - std::clamp(left, kLeastShareLeft, 1.0); };
  return {.last_wave = gain(rules.last_wave()),
          .bank_conflicts = gain(rules.bank_conflicts()),
          .divergence = gain(rules.divergence()),
          .fp64 = gain(rules.fp64()),
          .uncoalesced = gain(rules.uncoalesced()),
          .atomics = gain(rules.atomics()),
          .spills = gain(rules.spills())};
}

}  // namespace utilyze::analysis
