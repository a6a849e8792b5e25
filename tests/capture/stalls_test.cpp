#include <thread>

#include "support/injection.h"

namespace utilyze::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class Stalls : public InjectionTest {
 protected:
  /// By "reason file:line".
  static std::map<std::string, std::uint64_t> samples() {
    const Recorded trace("trace.bin");
    std::map<std::string, std::uint64_t> sums;
    for (const Stall& stall : trace.all<Stall>()) {
      sums[std::string(stall.reason) + " " + std::string(stall.file) + ":" +
           std::to_string(stall.line)] += stall.samples;
    }
    return sums;
  }
};

TEST_F(Stalls, EachReasonIsCountedOnceAndGetsItsLine) {
  record({{"UTILYZE_COUNTERS", "stalls"}}, [](CUcontext context) {
    fake::load_module(context, ".debug_line");
    fake::launch(context, {.duration = 1ms, .module = ".debug_line"}, 4);
    fake::launch(context, {.duration = 1ms, .module = "unknown"});
  });
  EXPECT_EQ(samples(), (std::map<std::string, std::uint64_t>{{"long_scoreboard /src/k.cu:12", 3000},
                                                             {"selected /src/k.cu:13", 1000},
                                                             {"long_scoreboard :0", 750},
                                                             {"selected :0", 250}}));
  const Recorded trace("trace.bin");
  EXPECT_THAT(trace.all<Sample>(), IsEmpty());
  EXPECT_THAT(trace.notices(), IsEmpty());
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
