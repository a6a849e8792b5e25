// How a job's figures moved over time, in bounded memory however long it ran.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/arithmetic.h"
#include "profile/counters.h"
#include "profile/steps.h"

namespace utilyze {

/// Bins lie on one grid of the clock's time, so any two courses can be merged. When there would be
/// too many, neighbours are merged.
struct Course {
  static constexpr std::uint64_t kMaxBins = 128;
  static constexpr std::uint32_t kMinShift = 28;
  static constexpr std::uint32_t kMaxShift = 63;

  // The keys are stored in summaries. These three are percentages of the recorded time.
  static constexpr std::string_view kBusy = "busy";
  static constexpr std::string_view kSmActive = "sm_active";
  static constexpr std::string_view kFlops = "flops";
  /// The mean length of a step of that kind of loop.
  static std::string step_key(LoopKind kind);
  /// One of NVML's figures, which go on between bursts.
  static std::string usage_key(std::string_view metric);

  /// The weight is spread evenly from `from` to `to`.
  void add(std::string_view key, Time from, Time to, double value, double weight);
  void add(const Course& more);

  /// Merges neighbours until there are at most `count` bins, which must be 2 or more.
  void coarsen_to(std::uint64_t count);

  [[nodiscard]] Time start_of(std::uint64_t bin) const;
  [[nodiscard]] Time end_of(std::uint64_t bin) const;

  std::uint32_t shift = kMinShift;  ///< A time's bin is `time >> shift`.
  Time start = 0;                   ///< Of all that was added, as is the end.
  Time end = 0;
  std::map<std::uint64_t, MeansByKey> bins{};

 private:
  void cover(Time from, Time to);
  void widen(std::uint32_t wider);
};

}  // namespace utilyze
