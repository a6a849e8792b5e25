#include "capture/sampled/decode_budget.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace utilyze::capture {
namespace {

using namespace std::chrono_literals;

constexpr auto kImage = 512ms;

/// The CPU time of a sample, with the unit counters and without.
struct Processor {
  std::chrono::microseconds all;
  std::chrono::microseconds built_in;
};

// From two machines with an H200. The slow one's second figure is scaled from the quick one's.
constexpr Processor kQuick{122us, 67us};
constexpr Processor kSlow{204us, 112us};

struct Decoding {
  void run(const Processor& processor, Clock::duration length) {
    for (const Clock::time_point end = now + length; now < end;) {
      const bool has_units = budget.allows_units(now);
      const Clock::duration cost = kImage / 1ms * (has_units ? processor.all : processor.built_in);
      now += kImage;
      budget.spend(cost, has_units, load, now);
      cpu += cost;
      without = has_units ? 0s : without + kImage;
      longest_without = std::max(longest_without, without);
    }
  }

  Load load{0, 0};
  Clock::time_point now;
  DecodeBudget budget{now};
  Clock::duration cpu{};
  Clock::duration without{};
  Clock::duration longest_without{};
};

TEST(DecodeBudget, AShortRunOrAQuickProcessorHasTheUnitCountersThroughout) {
  for (const auto& [processor, length] : {std::pair(kSlow, 5s), {kQuick, 60s}}) {
    Decoding decoding;
    decoding.run(processor, length);
    EXPECT_EQ(decoding.longest_without, 0s);
  }
}

TEST(DecodeBudget, ASlowProcessorKeepsToItsShareAndHasThemNowAndThen) {
  Decoding decoding;
  decoding.run(kSlow, 60s);
  EXPECT_LT(decoding.cpu, 8.2s);
  EXPECT_GT(decoding.longest_without, 0s);
  decoding.run({900us, 500us}, 60s);
  EXPECT_LT(decoding.longest_without, 5s);
}

TEST(DecodeBudget, EachNewKindOfLoadGetsThemOnceThoughAllIsSpent) {
  Decoding decoding;
  decoding.run(kSlow, 30s);
  const auto is_given = [&](const Load& load) {
    decoding.now += 1s;
    decoding.budget.spend(1s, true, load, decoding.now);
    return decoding.budget.allows_units(decoding.now + 300ms);
  };
  for (const Load& load : {Load{1.4, 0.2}, {95, 30}, {95, 60}}) {
    EXPECT_TRUE(is_given(load)) << load[1];
  }
  for (const Load& load : {Load{}, {0.1, 0}, {95, 30}, {88, 35}, {NAN, NAN}}) {
    EXPECT_FALSE(is_given(load)) << testing::PrintToString(load);
  }
}

TEST(DecodeBudget, ANewKernelGetsThemBeforeItsLoadIsSeen) {
  Decoding decoding;
  decoding.run(kSlow, 30s);
  decoding.budget.spend(1s, true, {}, decoding.now);
  decoding.budget.note_kernels(0, decoding.now);
  EXPECT_FALSE(decoding.budget.allows_units(decoding.now));
  decoding.budget.note_kernels(1, decoding.now);
  decoding.budget.spend(1s, true, {50, 50}, decoding.now);
  EXPECT_TRUE(decoding.budget.allows_units(decoding.now + 1900ms));
  EXPECT_FALSE(decoding.budget.allows_units(decoding.now + 2100ms));
}

TEST(DecodeBudget, ARestRestoresThemHoweverLongTheWorkWas) {
  Decoding decoding;
  decoding.run({900us, 500us}, 1h);
  decoding.now += 15s;
  decoding.without = decoding.longest_without = {};
  decoding.run(kSlow, 5s);
  EXPECT_EQ(decoding.longest_without, 0s);
}

TEST(DecodeBudget, ALongRestSavesUpNoMoreThanAShortOne) {
  Decoding decoding;
  decoding.now += 1h;
  decoding.run(kSlow, 60s);
  EXPECT_LT(decoding.cpu, 8.2s);
}

}  // namespace
}  // namespace utilyze::capture
