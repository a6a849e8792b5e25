#include <gmock/gmock.h>

#include <utility>

#include "analysis/counters/geometry.h"

namespace utilyze::analysis {
namespace {

TEST(Geometry, BoundsTheKnownAnswersAndEachLimitOfOccupancy) {
  const Device h100{0, "", "", 132, 64, 32, 65536, 233472, 1024};
  const auto bounds = [&](std::uint32_t blocks, std::uint32_t threads, std::uint32_t registers,
                          std::uint32_t shared) {
    const Geometry geometry =
        geometry_of({0, "", {blocks, 1, 1}, {threads, 1, 1}, registers, shared}, h100);
    return std::pair(*geometry.sm_pct, *geometry.warps_pct);
  };
  const auto near = [](double sm, double warps) {
    return testing::Pair(testing::DoubleNear(sm, 0.01), testing::DoubleNear(warps, 0.01));
  };
  EXPECT_THAT(bounds(1, 1, 16, 0), near(0.76, 0.01));
  EXPECT_THAT(bounds(66, 1024, 16, 0), near(50, 25));
  EXPECT_THAT(bounds(132, 32, 16, 0), near(100, 1.56));
  EXPECT_THAT(bounds(264, 1024, 16, 0), near(100, 100));
  EXPECT_THAT(bounds(99999, 32, 16, 0), near(100, 50)) << "32 blocks an SM";
  EXPECT_THAT(bounds(99999, 256, 33, 0), near(100, 75)) << "registers come in eights";
  EXPECT_THAT(bounds(99999, 128, 16, 116'000), near(100, 6.25)) << "the reserved kilobyte counts";
}

}  // namespace
}  // namespace utilyze::analysis
