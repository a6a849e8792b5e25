#include "support/injection.h"

namespace utilyze::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Sampled = InjectionTest;

void twenty_milliseconds(CUcontext context) {
  fake::launch(context, {.duration = 1ms, .sm_pct = 40}, 20);
}

/// In percent times milliseconds.
double integral(const Recorded& trace, DeviceId device, std::string_view key) {
  double sum = 0;
  for (const Sample& sample : trace.all<Sample>()) {
    if (sample.device == device) {
      sum += value_of(sample.metrics, key) * static_cast<double>(sample.end - sample.start) / 1e6;
    }
  }
  return sum;
}

TEST_F(Sampled, TakesTheCountersIfTheirHolderLetsGoAtOnce) {
  record(
      {},
      [](CUcontext context) {
        wait_until([] { return fake::machine().calls["cuptiPmSamplingStart"] > 0; });
        fake::launch(context, {}, 100);
      },
      [](fake::Machine& machine) {
        machine.failures["cuptiPmSamplingSetConfig"] = {.code = CUPTI_ERROR_HARDWARE_BUSY,
                                                        .until_calls = 2};
      });
  const Recorded trace("trace.bin");
  EXPECT_FALSE(trace.all<Sample>().empty());
  EXPECT_TRUE(trace.notices().empty());
}

TEST_F(Sampled, CoversEachDeviceFromItsFirstKernelToItsLast) {
  record({}, [](CUcontext first) {
    twenty_milliseconds(first);
    CUcontext second = fake::create_context(1);
    fake::launch(second, {.duration = 150ms, .sm_pct = 10, .dram_pct = 70});
    fake::synchronize(second);
  });
  const Recorded trace("trace.bin");
  EXPECT_NEAR(integral(trace, 0, "sm_active"), 20 * 40, 0.1);
  EXPECT_NEAR(integral(trace, 0, "issue_active"), 20 * 4, 0.1);
  EXPECT_NEAR(integral(trace, 1, "dram_active"), 150 * 70, 0.1);
  for (const Sample& sample : trace.all<Sample>()) {
    ASSERT_EQ(sample.end - sample.start, 1'000'000U);
  }
}

TEST_F(Sampled, KeepsToAGivenInterval) {
  record({{"UTILYZE_INTERVAL", "250us"}}, twenty_milliseconds);
  const Sample sample = Recorded("trace.bin").all<Sample>().at(0);
  EXPECT_EQ(sample.end - sample.start, 250'000U);
}

TEST_F(Sampled, CountsCyclesOnAChipWithoutATimeTrigger) {
  record({}, twenty_milliseconds, [](fake::Machine& machine) { machine.compute_major = 8; });
  const Recorded trace("trace.bin");
  EXPECT_THAT(trace.notices(), IsEmpty());
  EXPECT_THAT(trace.losses(), IsEmpty());
  EXPECT_NEAR(integral(trace, 0, "sm_active"), 20 * 40, 0.1);
}

TEST_F(Sampled, AddsTheUsersMetricsAndNamesThoseThatCannotBeHad) {
  const Outcome run =
      record({{"UTILYZE_METRICS", "lts__throughput, nosuch__x,greedy__y,dram__bytes.sum"}},
             twenty_milliseconds);
  const Recorded trace("trace.bin");
  EXPECT_NEAR(integral(trace, 0, "lts__throughput.avg.pct_of_peak_sustained_elapsed"), 80, 0.1);
  EXPECT_NEAR(integral(trace, 0, "dram__bytes.sum"), 80, 0.1);
  EXPECT_NEAR(integral(trace, 0, "sm_active"), 800, 0.1);
  EXPECT_THAT(
      run.err,
      HasSubstr("nosuch__x.avg.pct_of_peak_sustained_elapsed is not collected: CUPTI has no such"));
  EXPECT_THAT(
      run.err,
      HasSubstr("greedy__y.avg.pct_of_peak_sustained_elapsed is not collected: it does not fit"));
}

TEST_F(Sampled, StartsAgainAfterAnOverflowAndCountsTheGap) {
  record({}, [](CUcontext context) {
    const auto& calls = fake::machine().calls;
    wait_until([&] { return calls.contains("cuptiPmSamplingDecodeData"); });
    wait_until([] { return fake::machine().overflow_next_decode = true; });
    wait_until([&] { return calls.at("cuptiPmSamplingStart") == 2; });
    fake::launch(context, {.duration = 5ms, .sm_pct = 0});
    twenty_milliseconds(context);
  });
  const Recorded trace("trace.bin");
  EXPECT_THAT(trace.notices(), ElementsAre("counters/overflow"));
  EXPECT_GT(trace.losses().at("lost_samples"), 0);
  EXPECT_NEAR(integral(trace, 0, "sm_active"), 800, 0.1);
}

TEST_F(Sampled, ABusyDeviceIsTracedWithoutCountersWhileTheOtherIsSampled) {
  const Outcome run = record(
      {},
      [](CUcontext first) {
        CUcontext second = fake::create_context(1);
        twenty_milliseconds(second);
        twenty_milliseconds(first);
        fake::synchronize(second);
      },
      [](fake::Machine& machine) { machine.busy_devices = {0}; });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.all<Kernel>().size(), 40U);
  EXPECT_THAT(trace.notices(), ElementsAre("counters/busy"));
  EXPECT_EQ(trace.all<Notice>().at(0).device, 0U);
  EXPECT_EQ(integral(trace, 0, "sm_active"), 0);
  EXPECT_NEAR(integral(trace, 1, "sm_active"), 800, 0.1);
  EXPECT_THAT(run.err, HasSubstr("GPU 0: No counters: another process"));
}

class EitherMode : public InjectionTest, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Counters, EitherMode, testing::Values("sampled", "exact"));

TEST_P(EitherMode, WithoutPermissionTracingGoesOnAndTheFixIsNamed) {
  record({{"UTILYZE_COUNTERS", GetParam()}}, twenty_milliseconds, [](fake::Machine& machine) {
    machine.failures["cuptiProfilerInitialize"] = {CUPTI_ERROR_INSUFFICIENT_PRIVILEGES};
  });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.all<Kernel>().size(), 20U);
  EXPECT_THAT(trace.losses(), IsEmpty());
  ASSERT_THAT(trace.notices(), ElementsAre("counters/no_permission"));
  EXPECT_THAT(trace.all<Notice>()[0].fix, HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
}

TEST_P(EitherMode, WithAnOldCuptiTracingGoesOn) {
  const Outcome run = in_child([] {
    fake::machine().version = 22;
    inject({{"UTILYZE_COUNTERS", GetParam()}}, FAKE_OLD_CUPTI);
    CUcontext context = fake::create_context(0);
    twenty_milliseconds(context);
    fake::synchronize(context);
  });
  EXPECT_EQ(run.status, 0);
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.all<Kernel>().size(), 20U);
  EXPECT_THAT(trace.notices(), ElementsAre("counters/cupti_too_old"));
}

TEST_F(Sampled, OffNeverTouchesTheCounters) {
  record({{"UTILYZE_COUNTERS", "off"}}, [](CUcontext context) {
    twenty_milliseconds(context);
    const std::scoped_lock lock(fake::machine().mutex);
    EXPECT_FALSE(fake::machine().calls.contains("cuptiProfilerInitialize"));
  });
  EXPECT_THAT(Recorded("trace.bin").notices(), ElementsAre("counters/off"));
}

}  // namespace
}  // namespace utilyze::test
