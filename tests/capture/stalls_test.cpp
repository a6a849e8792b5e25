#include <thread>

#include "capture/cubins.h"
#include "support/injection.h"

namespace utilyze::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class Stalls : public InjectionTest {
 protected:
  using Samples = std::map<std::string, std::uint64_t>;

  /// By "reason file:line", with " < file:line" for each call.
  static Samples samples() {
    const Recorded trace("trace.bin");
    std::map<Stack, Frame> frames;
    for (const Frame& frame : trace.all<Frame>()) {
      frames[frame.id] = frame;
    }
    const auto place_of = [](const auto& at) {
      return std::string(at.file) + ":" + std::to_string(at.line);
    };
    Samples sums;
    for (const Stall& stall : trace.all<Stall>()) {
      std::string key = std::string(stall.reason) + " " + place_of(stall);
      EXPECT_EQ(place_of(stall), place_of(frames[stall.stack]));
      for (Stack call = frames[stall.stack].parent; call; call = frames.at(call).parent) {
        key += " < " + place_of(frames.at(call));
      }
      sums[key] += stall.samples;
    }
    return sums;
  }

  static void record_softmax() {
    const std::string cubin = cubin_file("softmax.cubin");
    record({{"UTILYZE_COUNTERS", "stalls"}}, [&](CUcontext context) {
      setenv("TRITON_CACHE_DIR", "cache", 1);
      fake::load_module(context, cubin);
      setenv("TRITON_CACHE_DIR", "later", 1);
      fake::launch(context, {.name = "softmax",
                             .duration = 1ms,
                             .module = cubin,
                             .waits_at = kShuffleOfMax,
                             .issues_at = kOwnLoad});
    });
  }
};

TEST_F(Stalls, EachReasonIsCountedOnceAndGetsItsLine) {
  const std::string cubin = cubin_file("inlined.cubin");
  record({{"UTILYZE_COUNTERS", "stalls"}}, [&](CUcontext context) {
    fake::load_module(context, cubin);
    fake::load_module(context, ".debug_line");
    fake::launch(context,
                 {.name = "reduce",
                  .duration = 1ms,
                  .module = cubin,
                  .waits_at = kNestedLoad,
                  .issues_at = kOwnAddition},
                 4);
    fake::launch(context, {.duration = 1ms, .module = ".debug_line"});
    fake::launch(context, {.duration = 1ms, .module = "unknown"});
  });
  EXPECT_EQ(
      samples(),
      (Samples{{"long_scoreboard /src/loads.cuh:3 < /src/loads.cuh:6 < /src/inlined.cu:6", 3000},
               {"selected /src/inlined.cu:7", 1000},
               {"long_scoreboard :0", 1500},
               {"selected :0", 500}}));
  const Recorded trace("trace.bin");
  EXPECT_THAT(trace.all<Sample>(), IsEmpty());
  EXPECT_THAT(trace.notices(), IsEmpty());
}

TEST_F(Stalls, TritonsOwnFunctionsLeadToTheirCaller) {
  cache_kernel("cache/A", cubin_file("softmax.cubin"), cubin_file("softmax.ptx"));
  record_softmax();
  EXPECT_EQ(samples(),
            (Samples{{"long_scoreboard /venv/site-packages/triton/language/standard.py:191 < "
                      "/src/softmax.py:10",
                      750},
                     {"selected /src/softmax.py:9", 250}}));
  EXPECT_THAT(Recorded("trace.bin").notices(), IsEmpty());
}

TEST_F(Stalls, WithoutTritonsCacheTheyKeepTheirOwnLine) {
  record_softmax();
  EXPECT_EQ(samples(),
            (Samples{{"long_scoreboard /venv/site-packages/triton/language/standard.py:191", 750},
                     {"selected /src/softmax.py:9", 250}}));
  EXPECT_THAT(Recorded("trace.bin").notices(), ElementsAre("counters/no_triton_ptx"));
}

TEST_F(Stalls, NeverStartBesideAnotherSampler) {
  record(
      {{"UTILYZE_COUNTERS", "stalls"}}, [](CUcontext context) { fake::launch(context, {}, 5); },
      [](fake::Machine& machine) { machine.busy_devices = {0}; });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.all<Kernel>().size(), 5U);
  EXPECT_THAT(trace.notices(), ElementsAre("counters/busy", "counters/no_stalls"));
}

TEST_F(Stalls, AWindowFiltersThemAndSwitchesNothing) {
  record({{"UTILYZE_COUNTERS", "stalls"}, {"UTILYZE_START", "api"}}, [](CUcontext context) {
    for (const bool on : {false, true, false}) {
      fake::switch_profiler(on);
      fake::launch(context, {.name = on ? "in" : "out"}, 3);
      fake::synchronize(context);
    }
    const std::scoped_lock lock(fake::machine().mutex);
    EXPECT_EQ(fake::machine().calls["cuptiPCSamplingEnable"], 1);
    EXPECT_EQ(fake::machine().calls["cuptiPCSamplingDisable"], 0);
  });
  EXPECT_EQ(Recorded("trace.bin").counts(), (Counts{{"in", 3}}));
}

TEST_F(Stalls, StayOnAtExitIfAThreadStillLaunches) {
  const auto prepare = [](fake::Machine& machine) {
    machine.failures["cuptiPCSamplingDisable"] = {};  // It would leave a notice.
  };
  const auto application = [](CUcontext context) {
    std::thread([context] {
      while (true) {
        fake::launch(context);
        fake::synchronize(context);
      }
    }).detach();
    wait_until([] { return fake::machine().calls["cuptiPCSamplingGetData"] > 0; });
  };
  record({{"UTILYZE_COUNTERS", "stalls"}}, application, prepare);
  EXPECT_FALSE(samples().empty());
  EXPECT_THAT(Recorded("trace.bin").notices(), IsEmpty());
}

}  // namespace
}  // namespace utilyze::test
