#include "analysis/limits/unit_use.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "report/demangle.h"
#include "report/kernel_kind.h"
#include "trace/unit_counters.h"

namespace utilyze::analysis {
namespace {

struct Unit {
  std::string_view key;
  Bottleneck bottleneck;
  double near_pct;  ///< From here on it is near its peak.
  bool is_of_the_sms = true;
};

// Of two that are equally busy, the first is the limit.
constexpr std::array kUnits{
    Unit{metric::kDramActive, Bottleneck::kBandwidth, 60, false},
    Unit{metric::kL2Active, Bottleneck::kL2, 50, false},  // Reads top out at about 60%.
    Unit{metric::kAtomicsActive, Bottleneck::kAtomics, 60, false},
    Unit{metric::kTensorActive, Bottleneck::kTensor, 50},
    Unit{metric::kIssueActive, Bottleneck::kIssue, 50},
    Unit{metric::kAluActive, Bottleneck::kIssue, 50},
    Unit{metric::kFmaActive, Bottleneck::kIssue, 50},
    Unit{metric::kFp64Active, Bottleneck::kFp64, 50},
    Unit{metric::kSfuActive, Bottleneck::kSfu, 50},
    Unit{metric::kSharedActive, Bottleneck::kSharedMemory, 60},
    Unit{metric::kL1Active, Bottleneck::kL1, 60},
};

// An SM can issue four instructions in the cycle that one pass through shared memory takes. A pass
// without conflicts brings each thread a word, and an instruction seldom uses up more than one.
constexpr double kInstructionsPerPass = 4;
constexpr double kMaxCleanPassesPerInstruction = 1;
/// Stores make passes too, but seldom three for each load.
constexpr double kMaxCleanPassesPerDelivery = 4;

/// Tensor cores take their operands from shared memory in ways that these rules do not hold for.
constexpr double kMaxTensorOfPlainCode = 10;

// Loads are uncoalesced if they fetch this many times what they deliver, and enough to matter.
constexpr double kMinFetchedPerDelivered = 1.5;
constexpr double kMinFetchPct = 4;
/// A coalesced access takes one to four passes through L1, and other instructions take none.
constexpr double kMaxCoalescedPassesPerInstruction = 3;

// Atomics that spread evenly count for three times their share of L2. If they go to few addresses,
// floating-point ones top out at about a third of the peak.
constexpr double kMinContendedPerL2 = 4;
constexpr double kContendedPeakPct = 35;

/// An FP64 instruction holds its unit for two cycles at least, and its FP32 twin takes one.
constexpr double kFp64CyclesPerInstruction = 2;

/// Below this share of a warp's threads, its branches are taken to diverge.
constexpr double kDivergentShare = 0.625;

/// Beyond this many waves, the last is at most a fifth of the time.
constexpr double kMaxWaves = 4;
/// Every kernel leaves some SMs empty as it starts and ends.
constexpr double kMaxSmActiveOfALastWave = 85;

const Unit& unit_of(std::string_view key) { return *std::ranges::find(kUnits, key, &Unit::key); }

bool wants_doubles(const Shape& shape) {
  const std::string name = demangle(std::string(shape.name));
  return std::ranges::any_of(
      std::array{"double", "f64", "fp64", "float64", "dgemm", "zgemm"},
      [&](const char* word) { return name.find(word) != std::string::npos; });
}

}  // namespace

double top_of(const std::optional<Value>& value) {
  return value ? value->pct + value->error.value_or(0) : 100;
}

double UnitUse::pct_of(std::string_view key) const {
  const double pct = counters_[key].value_or(Value{}).pct;
  return unit_of(key).is_of_the_sms ? pct / geometry_.sm_share : pct;
}

double UnitUse::least_peak_pct(Bottleneck unit) const {
  const bool are_contended =
      pct_of(metric::kAtomicsActive) > kMinContendedPerL2 * top_of(counters_[metric::kL2Active]);
  if (unit == Bottleneck::kAtomics && are_contended) {
    return kContendedPeakPct;
  }
  return unit == Bottleneck::kTensor ? geometry_.min_tensor_peak_pct : 100;
}

std::optional<Bottleneck> UnitUse::saturated() const {
  const auto nearness = [this](const Unit& unit) {
    const double pct = 100 * pct_of(unit.key) / least_peak_pct(unit.bottleneck);
    return pct >= unit.near_pct ? pct : 0;
  };
  const Unit& busiest = *std::ranges::max_element(kUnits, {}, nearness);
  const double pct = nearness(busiest);
  if (pct < busiest.near_pct) {
    return std::nullopt;
  }
  // L1's counter includes shared memory, and the issue rate the tensor cores' instructions.
  if (busiest.bottleneck == Bottleneck::kL1 && pct_of(metric::kSharedActive) >= pct / 2) {
    return Bottleneck::kSharedMemory;
  }
  if (busiest.bottleneck == Bottleneck::kIssue &&
      pct_of(metric::kTensorActive) >= busiest.near_pct) {
    return Bottleneck::kTensor;
  }
  return busiest.bottleneck;
}

double UnitUse::share_without(std::initializer_list<Bottleneck> relieved) const {
  double most = 0;
  for (const Unit& unit : kUnits) {
    if (std::ranges::find(relieved, unit.bottleneck) == relieved.end()) {
      most = std::max(most, pct_of(unit.key));
    }
  }
  return most / kAttainable;
}

double UnitUse::memory_share() const {
  return std::max(pct_of(metric::kDramActive), pct_of(metric::kL2Active)) / kAttainable;
}

double UnitUse::top_pct() const {
  double most = 0;
  for (const Unit& unit : kUnits) {
    if (const std::optional<Value> value = counters_[unit.key]) {
      most = std::max(most, top_of(value));
    }
  }
  return most;
}

// The grid must leave SMs without a block in its last wave, and the counter must show them empty.
double UnitUse::last_wave_share() const {
  const std::optional<Value> sm = counters_[metric::kSmActive];
  const double active = top_of(sm) / geometry_.sm_share;
  if (!sm || sm->source == Source::kBound || active > kMaxSmActiveOfALastWave ||
      geometry_.waves <= 1 || geometry_.waves > kMaxWaves) {
    return 0;
  }
  return std::min({(1 - geometry_.last_wave_reach) / std::ceil(geometry_.waves), 1 - active / 100,
                   1 - memory_share()});
}

bool UnitUse::has_bank_conflicts() const {
  const double passes = counters_[metric::kSharedActive].value_or(Value{}).pct;
  return pct_of(metric::kTensorActive) < kMaxTensorOfPlainCode &&
         (passes > kMaxCleanPassesPerInstruction * kInstructionsPerPass *
                       top_of(counters_[metric::kIssueActive]) ||
          passes > kMaxCleanPassesPerDelivery * top_of(counters_[metric::kDeliveryActive]));
}

double UnitUse::delivered_share() const {
  const std::optional<Value> fetched = counters_[metric::kFetchActive];
  const std::optional<Value> delivered = counters_[metric::kDeliveryActive];
  const bool is_clear = fetched && delivered && fetched->pct >= kMinFetchPct &&
                        fetched->pct >= kMinFetchedPerDelivered * delivered->pct &&
                        fetched->pct - fetched->error.value_or(0) > top_of(delivered) &&
                        pct_of(metric::kTensorActive) < kMaxTensorOfPlainCode;
  return is_clear ? delivered->pct / fetched->pct : 1;
}

// Where every thread has a cache line of its own, delivery counts each pass and so looks healthy.
double UnitUse::needed_share_of_passes() const {
  const double passes =
      counters_[metric::kL1Active].value_or(Value{}).pct - top_of(counters_[metric::kSharedActive]);
  const std::optional<Value> issue = counters_[metric::kIssueActive];
  const bool is_clear =
      issue && counters_[metric::kFetchActive] &&
      passes > kMaxCoalescedPassesPerInstruction * kInstructionsPerPass * top_of(issue) &&
      pct_of(metric::kTensorActive) < kMaxTensorOfPlainCode;
  return is_clear ? kInstructionsPerPass * issue->pct / passes : 1;
}

PotentialSavings UnitUse::causes(const Shape& shape, std::optional<Bottleneck> bottleneck,
                                 double total_ns) const {
  const auto gain = [&](double share_left) { return total_ns * std::max(1 - share_left, 0.0); };
  PotentialSavings savings{.last_wave = gain(1 - last_wave_share())};
  const std::optional<Value> issue = counters_[metric::kIssueActive];
  const std::optional<double> threads = counters_.threads_per_warp();
  const double fp64 = pct_of(metric::kFp64Active);
  const bool waits_for_loads = bottleneck == Bottleneck::kBandwidth ||
                               bottleneck == Bottleneck::kL2 || bottleneck == Bottleneck::kL1 ||
                               bottleneck == Bottleneck::kLatency;
  if (bottleneck == Bottleneck::kFp64 && !wants_doubles(shape)) {
    savings.fp64 = gain(share_without({Bottleneck::kFp64}));
  } else if (bottleneck == Bottleneck::kIssue && fp64 >= unit_of(metric::kFp64Active).near_pct &&
             !wants_doubles(shape)) {
    // Doubles take further instructions, for their constants and conversions.
    savings.fp64 = gain(std::max(fp64 / kFp64CyclesPerInstruction / kAttainable,
                                 share_without({Bottleneck::kFp64, Bottleneck::kIssue})));
  } else if (bottleneck == Bottleneck::kAtomics) {
    savings.atomics = gain(share_without({Bottleneck::kAtomics}));
  } else if (waits_for_loads && delivered_share() < 1) {
    savings.uncoalesced =
        gain(std::max(delivered_share(),
                      share_without({Bottleneck::kBandwidth, Bottleneck::kL2, Bottleneck::kL1})));
  } else if (waits_for_loads && needed_share_of_passes() < 1) {
    savings.uncoalesced =
        gain(std::max(needed_share_of_passes(), share_without({Bottleneck::kL2, Bottleneck::kL1})));
  } else if (bottleneck == Bottleneck::kSharedMemory && has_bank_conflicts()) {
    savings.bank_conflicts = gain(share_without({Bottleneck::kSharedMemory, Bottleneck::kL1}));
  } else if (bottleneck == Bottleneck::kIssue && issue && threads &&
             top_of(counters_[metric::kThreadsActive]) < kDivergentShare * issue->pct) {
    savings.divergence =
        gain(std::max(*threads / Counters::kWarpSize, share_without({Bottleneck::kIssue})));
  }
  // The user cannot change a library's code or its launches.
  const bool any = savings.last_wave + savings.fp64 + savings.bank_conflicts + savings.divergence +
                       savings.atomics + savings.uncoalesced >
                   0;
  return any && !kind_of(shape.name).library ? savings : PotentialSavings{};
}

}  // namespace utilyze::analysis
