// Whether one figure changed between two sets of runs. docs/ci.md has the rules.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace utilyze::gate {

enum class Verdict : std::uint8_t { kSame, kFaster, kSlower, kInconclusive };

constexpr auto enum_names(Verdict /*tag*/) {
  return std::to_array<std::string_view>({"same", "faster", "slower", "inconclusive"});
}

/// One run's value of a figure of which less is better.
struct Observation {
  double plain = 0;
  double robust = 0;    ///< Without its outliers.
  double variance = 0;  ///< Of `robust`, as far as the run itself shows.
};

struct Rule {
  double threshold = 0.05;  ///< Of the base's value.
  double drift = 0.01;  ///< The least that runs are taken to differ by, as a standard deviation.
  double floor = 0;     ///< No smaller difference counts.
};

enum class Doubt : std::uint8_t { kNone, kWithinNoise, kOnlyOutliers, kRepeatsDisagree };

struct Judgement {
  Verdict verdict = Verdict::kSame;
  Doubt doubt = Doubt::kNone;
  // The values that it rests on, and what their difference had to exceed.
  double base = 0;
  double next = 0;
  double noise = 0;
};

/// Neither side may be empty.
Judgement judge(const std::vector<Observation>& base, const std::vector<Observation>& next,
                const Rule& rule);

}  // namespace utilyze::gate
