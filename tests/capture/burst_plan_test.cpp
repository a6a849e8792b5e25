#include "capture/bursts/burst_plan.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "capture/bursts/whole_steps.h"

namespace utilyze::capture {
namespace {

constexpr Time kSecondOfAPlan = 1'000'000'000;
constexpr Time kPlanStart = 1'800'000'000 * kSecondOfAPlan;

/// The starts of the bursts of a day, if each is like `burst`.
std::set<Time> day_of(const BurstPlan::Spent& burst, std::string_view job = "7", Time late = 0) {
  BurstPlan plan(0.01, job, kPlanStart + late);
  std::set<Time> starts;
  for (Time now = plan.next_start(kPlanStart + late); now < kPlanStart + 86'400 * kSecondOfAPlan;
       now = plan.next_start(now)) {
    starts.insert(now);
    now += burst.length_ns;
    plan.add(burst, now);
  }
  return starts;
}

TEST(BurstPlan, CostAndDiskStayWithinTheBudget) {
  const auto bursts = [](double cost_ns, std::uint64_t bytes) {
    return static_cast<double>(day_of({kSecondOfAPlan / 2, cost_ns, bytes}).size());
  };
  EXPECT_THAT(bursts(2e8, 1000) * 0.2 / 86'400,
              testing::AllOf(testing::Gt(0.002), testing::Lt(0.01)));
  EXPECT_THAT(bursts(1e6, 500'000) * 0.5 / 24, testing::AllOf(testing::Gt(3), testing::Lt(10)))
      << "MB an hour";
  EXPECT_LT(bursts(0, 0) * 0.5 / 86'400, 0.06) << "the counters are free most of the time";
}

TEST(BurstPlan, RanksBurstTogetherThoughTheirCostsAndStartsDiffer) {
  const std::set<Time> often = day_of({kSecondOfAPlan / 4, 1e8});
  const std::set<Time> seldom = day_of({kSecondOfAPlan / 4, 5e8}, "7", 3 * kSecondOfAPlan);
  const auto shared = [&](const std::set<Time>& others) {
    return static_cast<double>(
               std::ranges::count_if(others, [&](Time start) { return often.contains(start); })) /
           static_cast<double>(others.size());
  };
  EXPECT_GT(shared(seldom), 0.9);
  EXPECT_LT(shared(day_of({kSecondOfAPlan / 4, 5e8}, "another job")), 0.1);
}

TEST(BurstPlan, DetachmentsLastForAMonthAndNeverPassTheirLimit) {
  constexpr Time kDay = 86'400 * kSecondOfAPlan;
  EXPECT_NEAR(detachments_by(0, 100), 25, 0.1);
  EXPECT_LT(detachments_by(7 * kDay, 100), 95);
  EXPECT_EQ(detachments_by(400 * kDay, 100), 100);
}

TEST(WholeSteps, AStepIsFoundAndNotItsLayers) {
  std::vector<std::uint64_t> step{1};
  for (const std::uint64_t pass : {10, 20}) {
    for (int layer = 0; layer < 12; ++layer) {
      step.insert(step.end(), {pass, pass + 1, pass + 2});
    }
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<std::uint64_t> launches(5 * step.size() + random() % step.size());
    std::ranges::generate(launches,
                          [&, at = random()]() mutable { return step[at++ % step.size()]; });
    const std::vector<std::size_t> boundaries = step_boundaries(launches);
    ASSERT_GT(boundaries.size(), kMinStepsOfABurst);
    EXPECT_EQ(boundaries[1] - boundaries[0], step.size());
  }
  EXPECT_THAT(step_boundaries(step), testing::IsEmpty());
}

}  // namespace
}  // namespace utilyze::capture
