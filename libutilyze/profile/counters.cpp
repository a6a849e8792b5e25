#include "profile/counters.h"

#include <algorithm>

#include "trace/unit_counters.h"

namespace utilyze {

void SourceMix::add(const SourceMix& more) {
  std::ranges::transform(ns, more.ns, ns.begin(), std::plus());
}

Source SourceMix::main() const {
  constexpr double kMinMeasuredShare = 0.9;
  const auto [exact, sampled, bound] = ns;
  if (exact + sampled == 0 || exact + sampled < kMinMeasuredShare * (exact + sampled + bound)) {
    return Source::kBound;
  }
  return exact > sampled ? Source::kExact : Source::kSampled;
}

void add_means(MeansByKey& sums, const MeansByKey& more) {
  for (const auto& [key, mean] : more) {
    sums[key].add(mean);
  }
}

std::optional<Value> Counters::operator[](std::string_view key) const {
  for (const auto& [its_key, value] : values_) {
    if (its_key == key) {
      return value;
    }
  }
  return std::nullopt;
}

void Counters::set(std::string_view key, const std::optional<Value>& value) {
  std::erase_if(values_, [key](const auto& entry) { return entry.first == key; });
  if (value) {
    values_.emplace_back(key, *value);
    if (const MetricInfo* unit = metric::find_unit_counter(key);
        unit != nullptr && !(*this)[unit->key]) {
      values_.emplace_back(unit->key, *value);
    }
  }
}

std::optional<Value> Counters::sol(SolUnit unit) const {
  std::optional<Value> busiest;
  for (const MetricInfo& info : metric::kBuiltIn) {
    if (info.sol != unit) {
      continue;
    }
    const std::optional<Value> value = (*this)[info.key];
    if (!value) {
      return std::nullopt;
    }
    busiest = busiest && busiest->pct >= value->pct ? busiest : value;
  }
  return busiest;
}

std::optional<double> Counters::threads_per_warp() const {
  const std::optional<Value> threads = (*this)[metric::kThreadsActive];
  const std::optional<Value> issue = (*this)[metric::kIssueActive];
  if (!threads || !issue || issue->pct <= 0) {
    return std::nullopt;
  }
  return kWarpSize * std::min(threads->pct / issue->pct, 1.0);
}

Counters Counters::with_means(const MeansByKey& sums) && {
  for (const auto& [name, mean] : sums) {
    if (mean.weight > 0) {
      means[name] = mean.sum / mean.weight;
    }
  }
  return std::move(*this);
}

}  // namespace utilyze
