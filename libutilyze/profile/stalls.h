// What PC sampling says of a kernel's warps. docs/report.md explains each figure.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "profile/source_line.h"

namespace utilyze {

struct StallShare {
  std::string reason{};
  std::uint64_t samples = 0;
};

struct StallLine {
  SourceLine at{};
  std::uint64_t samples = 0;
  std::string reason{};  ///< The one with the most of them.
};

struct Stalls {
  /// With this many samples, a share is within 10 points 95% of the time.
  static constexpr std::uint64_t kMinSamples = 100;

  std::uint64_t samples = 0;
  std::vector<StallShare> reasons{};  ///< The most samples first.
  std::vector<StallLine> lines{};     ///< The hottest few. Empty without line information.

  [[nodiscard]] bool is_measured() const { return samples >= kMinSamples; }
};

using SamplesByReason = std::map<std::string, std::uint64_t, std::less<>>;

/// Samples as they are counted, before they are ranked.
struct StallCounts {
  SamplesByReason by_reason{};
  std::map<SourceLine, SamplesByReason> by_line{};

  void add(const StallCounts& more);
  [[nodiscard]] Stalls ranked() const;
};

using StallsByName = std::map<std::string, StallCounts, std::less<>>;

/// Code that PC sampling names, but that was never launched: a function that kernels call.
struct DeviceFunction {
  std::string name{};
  Stalls stalls{};
};

/// "waiting for global memory". Empty for a reason that this release does not know.
std::string_view meaning_of_stall(std::string_view reason);

}  // namespace utilyze
