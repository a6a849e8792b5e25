#include <unistd.h>

#include <thread>

#include "support/injection.h"

namespace utilyze::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Exact : public InjectionTest {
 protected:
  static void measure(Variables variables, const std::function<void(CUcontext)>& application) {
    variables["UTILYZE_COUNTERS"] = "exact";
    record(variables, application);
  }
};

TEST_F(Exact, MeasuresTheFirstLaunchesOfEachShapeOverTheKernelsOwnDuration) {
  measure({}, [](CUcontext context) {
    fake::launch(context, {.name = "a", .duration = 5us, .blocks = 50, .sm_pct = 48}, 10);
    fake::launch(context, {.name = "a", .duration = 5us, .blocks = 100, .sm_pct = 96}, 2);
  });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts(), (Counts{{"a", 12}})) << "CUPTI's own kernel must not be reported";
  ASSERT_EQ(trace.all<Measurement>().size(), 5U);
  for (const Measurement& measurement : trace.all<Measurement>()) {
    EXPECT_DOUBLE_EQ(value_of(measurement.metrics, "sm_active"), measurement.shape->grid.x * 0.96);
    EXPECT_DOUBLE_EQ(value_of(measurement.metrics, "dram_active"), 30);
  }
  EXPECT_THAT(trace.all<Sample>(), IsEmpty());
  EXPECT_THAT(trace.losses(), IsEmpty());
}

TEST_F(Exact, EachShapeGetsEverySetOfMetrics) {
  measure({}, [](CUcontext context) {
    for (int step = 0; step < 3; ++step) {
      fake::launch(context, {.name = "once a step"});
      fake::launch(context, {.name = "layer"}, 4);
    }
  });
  const Recorded trace("trace.bin");
  std::map<std::string_view, std::set<std::string_view>> keys;
  for (const Measurement& measurement : trace.all<Measurement>()) {
    EXPECT_DOUBLE_EQ(value_of(measurement.metrics, "sm_active"), 90);
    for (const MetricValue& metric : measurement.metrics) {
      keys[measurement.shape->name].insert(metric.key);
    }
  }
  for (const char* name : {"once a step", "layer"}) {
    EXPECT_THAT(keys[name], testing::IsSupersetOf({"fp64_active", "sfu_active", "atomics_active"}));
  }
}

TEST_F(Exact, MeasuresAllLaunchesAcrossBatches) {
  measure({{"UTILYZE_LAUNCHES", "all"}}, [](CUcontext context) {
    for (int i = 0; i < 250; ++i) {
      fake::launch(context, {.duration = 1us, .sm_pct = i / 4.0});
    }
  });
  const Recorded trace("trace.bin");
  std::map<Time, double> by_time;
  for (const Measurement& measurement : trace.all<Measurement>()) {
    by_time[measurement.start] = value_of(measurement.metrics, "sm_active");
  }
  ASSERT_EQ(by_time.size(), 250U);
  for (int i = 0; const auto& [time, value] : by_time) {
    EXPECT_DOUBLE_EQ(value, i++ / 4.0);
  }
}

TEST_F(Exact, CoversEveryEntryPoint) {
  measure({{"UTILYZE_LAUNCHES", "1"}}, [](CUcontext context) {
    unsigned blocks = 0;
    for (const auto id :
         {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchGrid}) {
      fake::launch(context, {.blocks = ++blocks, .entry_point = id}, 2);
    }
  });
  EXPECT_EQ(Recorded("trace.bin").all<Measurement>().size(), 7U);
}

TEST_F(Exact, CoversEveryContextAndSurvivesAReset) {
  measure({}, [](CUcontext first) {
    CUcontext same_device = fake::create_context(0);
    CUcontext other_device = fake::create_context(1);
    for (int i = 0; i < 2; ++i) {
      fake::launch(first, {.name = "a"});
      fake::launch(same_device, {.name = "b"});
      fake::launch(other_device, {.name = "c"});
    }
    fake::reset_device(other_device);
    fake::launch(fake::create_context(1), {.name = "d"});
  });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts<Measurement>(), (Counts{{"a", 2}, {"b", 2}, {"c", 2}, {"d", 1}}));
  EXPECT_THAT(trace.notices(), IsEmpty());
}

TEST_F(Exact, KeepsOtherThreadsKernelsOutOfARange) {
  measure({{"UTILYZE_KERNELS", "chosen"}, {"UTILYZE_LAUNCHES", "100"}}, [](CUcontext context) {
    std::vector<std::jthread> threads(16);
    for (int i = 0; std::jthread& thread : threads) {
      const fake::Kernel kernel{.name = i++ % 2 == 0 ? "chosen" : "other", .duration = 1us};
      thread = std::jthread([=] { fake::launch(context, kernel, 100); });
    }
  });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts(), (Counts{{"chosen", 800}, {"other", 800}}));
  EXPECT_EQ(trace.counts<Measurement>(), (Counts{{"chosen", 100}}));
}

TEST_F(Exact, SkipsWhatIsUnsafeAndSaysSo) {
  measure({}, [](CUcontext context) {
    fake::launch(context, {.name = "before"});
    fake::launch(context, {.name = "ncclDevKernel_AllReduce"}, 2);
    fake::begin_capture();
    fake::launch(context, {.name = "node"});
    fake::end_capture();
    fake::launch_graph(context, {{.name = "node"}});
    fake::launch(context, {.name = "after"});
  });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.all<Kernel>().size(), 5U);
  EXPECT_EQ(trace.counts<Measurement>(), (Counts{{"before", 1}, {"after", 1}}));
  EXPECT_THAT(trace.notices(),
              UnorderedElementsAre("counters/skipped_communication", "counters/skipped_capture",
                                   "counters/skipped_graph"));
}

TEST_F(Exact, MatchesThePatternAgainstTheDemangledName) {
  const auto application = [](CUcontext context) {
    fake::launch(context, {.name = "_ZN2ns4gemmIfEEvv"});
    fake::launch(context, {.name = "_ZN2ns4gemmIdEEvv"});
  };
  measure({{"UTILYZE_KERNELS", "ns::gemm<(float|int)>"}}, application);
  EXPECT_EQ(Recorded("trace.bin").counts<Measurement>(), (Counts{{"_ZN2ns4gemmIfEEvv", 1}}));

  measure({{"UTILYZE_KERNELS", "conv"}}, application);
  EXPECT_THAT(Recorded("trace.bin").notices(), ElementsAre("counters/no_match"));
}

TEST_F(Exact, AKillKeepsWhatWasMeasuredTwoSecondsBefore) {
  in_child([] {
    inject({{"UTILYZE_COUNTERS", "exact"}});
    fake::launch(fake::create_context(0), {}, 5);
    std::this_thread::sleep_for(2s);
    _exit(0);
  });
  EXPECT_EQ(Recorded("trace.bin").all<Measurement>().size(), 3U);
}

TEST_F(Exact, WorkThatNeverEndsDoesNotHoldUpLaterLaunches) {
  const Outcome run = in_child([] {
    inject({{"UTILYZE_COUNTERS", "exact"},
            {"UTILYZE_KERNELS", "releases"},
            {"UTILYZE_LAUNCHES", "all"}});
    CUcontext context = fake::create_context(0);
    fake::launch(context, {.name = "waits", .duration = 1h});
    fake::launch(context, {.name = "releases"}, 100);
  });
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(Recorded("trace.bin").notices(), ElementsAre("counters/skipped_busy"));
}

TEST_F(Exact, CountsMeasurementsThatCouldNotBeRead) {
  record(
      {{"UTILYZE_COUNTERS", "exact"}}, [](CUcontext context) { fake::launch(context, {}, 5); },
      [](fake::Machine& machine) { machine.failures["cuptiRangeProfilerDecodeData"] = {}; });
  EXPECT_EQ(Recorded("trace.bin").losses(), (Losses{{"lost_measurements", 3}}));
}

}  // namespace
}  // namespace utilyze::test
