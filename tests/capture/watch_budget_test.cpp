#include "capture/pytorch/watch_budget.h"

#include <gtest/gtest.h>

#include <cstdint>

namespace utilyze::capture {
namespace {

constexpr std::uint64_t kMs = 1'000'000;

/// The share of 100 s of work that goes to watching, if watching adds a third. After each 100 ms
/// the host rests, and waits for the GPU.
double cost_share(std::uint64_t rest_ns, std::uint64_t wait_ns) {
  constexpr std::uint64_t kCallsPerMs = 222;
  constexpr std::uint64_t kIntervals = 100'000;
  WatchBudget budget;
  Time now = kMs;
  budget.resume(now);
  std::uint64_t watched = 0;
  bool watches = true;
  for (std::uint64_t interval = 1; interval <= kIntervals; ++interval) {
    now += kMs + (interval % 100 == 0 ? rest_ns + wait_ns : 0);
    budget.add_wait(interval % 100 == 0 ? wait_ns : 0);
    watched += watches ? 1 : 0;
    watches = budget.should_watch(now, watches ? kCallsPerMs : 0, 64 * interval);
  }
  return static_cast<double>(watched) / 3 / kIntervals;
}

TEST(WatchBudget, AHostThatHoldsTheGpuBackPaysOnePercent) {
  EXPECT_NEAR(cost_share(0, 0), 0.01, 0.002);
}

TEST(WatchBudget, AServerDoesNotPayForItsPauses) {
  EXPECT_NEAR(cost_share(1000 * kMs, 0), 0.01, 0.002);
}

TEST(WatchBudget, AHostThatWaitsForTheGpuIsAlwaysWatched) {
  EXPECT_NEAR(cost_share(0, 300 * kMs), 1.0 / 3, 0.005);
}

}  // namespace
}  // namespace utilyze::capture
