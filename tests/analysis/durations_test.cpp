#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "analysis/common/durations.h"

namespace utilyze::analysis {
namespace {

TEST(Durations, TheMedianIsWithinItsStatedPrecision) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    std::vector<std::uint64_t> values(2 * (random() % (round % 2 == 0 ? 500 : 10'000)) + 1);
    std::array<Durations, 2> halves;
    for (std::uint64_t& value : values) {
      value = random() >> (round % 24);
      halves.at(random() % 2).add(value);
    }
    halves[0].merge(halves[1]);
    std::ranges::sort(values);
    const auto median = static_cast<double>(values[values.size() / 2]);
    const Timing timing = halves[0].timing();
    EXPECT_NEAR(static_cast<double>(timing.median_ns), median, median * 0.004);
    EXPECT_EQ(timing.min_ns, values.front());
    EXPECT_EQ(timing.max_ns, values.back());
  }
}

}  // namespace
}  // namespace utilyze::analysis
