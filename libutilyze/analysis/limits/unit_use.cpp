#include "analysis/limits/unit_use.h"

#include <algorithm>
#include <array>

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

/// An interval may reach this share of a unit's threshold past it, and still decide.
constexpr double kLeeway = 0.25;

// Atomics that spread evenly count for three times their share of L2. If they go to few addresses,
// floating-point ones top out at about a third of the peak.
constexpr double kMinContendedPerL2 = 4;
constexpr double kContendedPeakPct = 35;

const Unit& unit_of(std::string_view key) { return *std::ranges::find(kUnits, key, &Unit::key); }

}  // namespace

double top_of(const std::optional<Value>& value) {
  return value ? value->pct + value->error.value_or(0) : 100;
}

double bottom_of(const std::optional<Value>& value) {
  return value ? value->pct - value->error.value_or(0) : 0;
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

double UnitUse::of_peak(std::string_view key, double pct) const {
  const Unit& unit = unit_of(key);
  return 100 * pct / (unit.is_of_the_sms ? geometry_.sm_share : 1) /
         least_peak_pct(unit.bottleneck);
}

std::optional<Bottleneck> UnitUse::saturated() const {
  const auto nearness = [this](const Unit& unit) {
    const std::optional<Value> value = counters_[unit.key];
    const double pct = of_peak(unit.key, value.value_or(Value{}).pct);
    const bool is_sure = of_peak(unit.key, bottom_of(value)) >= (1 - kLeeway) * unit.near_pct;
    return pct >= unit.near_pct && is_sure ? pct : 0;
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

bool UnitUse::all_have_room() const {
  constexpr std::array kNeeded{metric::kDramActive, metric::kL2Active, metric::kL1Active,
                               metric::kTensorActive, metric::kIssueActive};
  return std::ranges::all_of(kUnits, [&](const Unit& unit) {
    const std::optional<Value> value = counters_[unit.key];
    return value ? of_peak(unit.key, value->pct) < unit.near_pct &&
                       of_peak(unit.key, top_of(value)) < (1 + kLeeway) * unit.near_pct
                 : std::ranges::count(kNeeded, unit.key) == 0;
  });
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

double UnitUse::top_pct(std::initializer_list<Bottleneck> left_out) const {
  double most = 0;
  for (const Unit& unit : kUnits) {
    if (const std::optional<Value> value = counters_[unit.key];
        value && std::ranges::count(left_out, unit.bottleneck) == 0) {
      most = std::max(most, top_of(value));
    }
  }
  return most;
}

}  // namespace utilyze::analysis
