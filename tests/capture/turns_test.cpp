#include "capture/sampled/turns.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace utilyze::capture {
namespace {

constexpr Turns::Seconds kTurnTick{0.1};
constexpr double kNarrowCores = 0.065;

/// Whether each tenth of a second was wide.
std::vector<bool> play(Turns& turns, int seconds, double wide_cores, bool gpu_works = true) {
  std::vector<bool> wide;
  for (int tick = 0; tick < 10 * seconds; ++tick) {
    wide.push_back(turns.is_wide());
    turns.add(kTurnTick, kTurnTick * (wide.back() ? wide_cores : kNarrowCores), gpu_works);
  }
  return wide;
}

TEST(Turns, ARunStartsWideAndNoMinuteTakesOver15PercentOfACore) {
  for (const double wide_cores : {0.2, 0.5, 1.0}) {
    Turns turns;
    const std::vector<bool> wide = play(turns, 600, wide_cores);
    EXPECT_TRUE(wide.at(28));
    for (auto start = wide.begin(); start + 600 <= wide.end(); ++start) {
      const auto ticks = static_cast<double>(std::count(start, start + 600, true));
      ASSERT_LT((ticks * wide_cores + (600 - ticks) * kNarrowCores) / 600, 0.15);
      ASSERT_GT(ticks, 10) << "every minute has a wide turn";
    }
  }
}

TEST(Turns, ALongStartUpLeavesTheWideTurnToTheWork) {
  Turns turns;
  EXPECT_FALSE(play(turns, 20, 0.2, false).back());
  const std::vector<bool> wide = play(turns, 3, 1.0);
  EXPECT_FALSE(wide.at(3)) << "a moment's work gets no gap";
  EXPECT_TRUE(wide.at(7) && wide.back());
}

}  // namespace
}  // namespace utilyze::capture
