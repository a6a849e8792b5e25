// What the plugin takes of a host's time for each collective, on the fake GPU.
#include <chrono>
#include <iostream>

#include "fakes/fake_nccl.h"
#include "support/injection.h"

namespace utilyze::test {
namespace {

class CollectiveCost : public InjectionTest {};

TEST_F(CollectiveCost, RecordingAndStandingBy) {
  using Clock = std::chrono::steady_clock;
  constexpr int kCalls = 20'000;
  for (const std::string start : {"now", "request"}) {
    const Variables variables{{"UTILYZE_COUNTERS", "off"}, {"UTILYZE_START", start}};
    const Outcome outcome = record(variables, [](CUcontext context) {
      fake::Communicator group(5, 1, 8, 0);
      std::chrono::nanoseconds plugin{};
      std::chrono::nanoseconds control{};
      for (int call = 0; call < kCalls; ++call) {
        fake::launch(context, {fake::Communicator::kKernel, std::chrono::microseconds(1)});
        const Clock::time_point first = Clock::now();
        const Clock::time_point second = Clock::now();
        group.report("AllReduce", 1024);
        plugin += Clock::now() - second;
        control += second - first;
      }
      std::cerr << (plugin - control).count() / kCalls << " ns a collective\n";
    });
    std::cout << "UTILYZE_START=" << start << ": " << outcome.err;
  }
}

}  // namespace
}  // namespace utilyze::test
