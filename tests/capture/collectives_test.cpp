// NCCL's profiler plugin on the fake GPU.
#include <fstream>

#include "fakes/fake_nccl.h"
#include "support/injection.h"
#include "trace/vocabulary.h"

namespace utilyze::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

class Collectives : public InjectionTest {
 protected:
  /// "operation sequence bytes peer" of each, which must be tied to one of NCCL's kernels.
  static std::vector<std::string> recorded() {
    const Recorded trace("trace.bin");
    std::vector<std::string> calls;
    const auto text = [](auto number) { return number ? " " + std::to_string(*number) : " -"; };
    for (const Collective& call : trace.all<Collective>()) {
      const auto kernel = std::ranges::find(trace.all<Kernel>(), call.start, &Kernel::start);
      EXPECT_TRUE(kernel != trace.all<Kernel>().end() &&
                  kernel->shape->name == fake::Communicator::kKernel);
      EXPECT_EQ(std::tuple(call.group, call.group_size, call.group_rank),
                std::tuple("0xabc", 4, 1));
      calls.push_back(std::string(name_of(call.operation)) + text(call.sequence) +
                      text(call.bytes) + text(call.peer));
    }
    return calls;
  }

  static void expect_plugin(const Variables& variables, const char* expected) {
    record(variables,
           [expected](CUcontext) { EXPECT_STREQ(std::getenv("NCCL_PROFILER_PLUGIN"), expected); });
    EXPECT_THAT(Recorded("trace.bin").notices(), Contains("collectives/other_plugin"));
  }
};

TEST_F(Collectives, EachIsTiedToItsKernelInBothVersions) {
  for (const int version : {4, 5}) {
    record({}, [version](CUcontext context) {
      fake::Communicator group(version, 0xabc, 4, 1);
      group.call(context, "AllReduce", 10);
      fake::launch(context);
      group.call(context, "AllGather", 10);
      group.report("AllReduce", 3, "Unknown");
      fake::launch(context, {.name = fake::Communicator::kKernel});
      group.report_message("Send", 7, 2);
      group.report_message("Recv", 9, 0);
      fake::launch(context);
      group.report("Reduce", 1);  // No kernel of NCCL's came before it.
    });
    EXPECT_THAT(recorded(), ElementsAre("all_reduce 0 40 -", "all_gather 1 160 -",
                                        "all_reduce 2 - -", "send 0 7 2", "receive 0 9 0"));
  }
}

TEST_F(Collectives, MessagesToAllRanksAreOneAllToAll) {
  record({}, [](CUcontext context) {
    fake::Communicator group(5, 0xabc, 4, 1);
    for (int call = 0; call < 2; ++call) {
      fake::launch(context, {.name = fake::Communicator::kKernel});
      for (int peer = 0; peer < 4; ++peer) {
        group.report_message("Send", 100, peer);
        group.report_message("Recv", 50, peer);
      }
    }
  });
  EXPECT_THAT(recorded(), ElementsAre("all_to_all 0 400 -", "all_to_all 1 400 -"));
}

TEST_F(Collectives, NumbersGoOnWhileNothingIsRecorded) {
  record({{"UTILYZE_START", "api"}}, [](CUcontext context) {
    fake::Communicator group(5, 0xabc, 4, 1);
    group.call(context, "Broadcast", 1);
    group.call(context, "AllReduce", 1);
    fake::synchronize(context);
    fake::switch_profiler(true);
    group.call(context, "AllReduce", 1);
  });
  EXPECT_THAT(recorded(), ElementsAre("all_reduce 2 4 -"));
  EXPECT_EQ(Recorded("trace.bin").all<LastCall>().size(), 4U);
}

TEST_F(Collectives, AGraphsNodeHasItsCollectiveAtEachReplay) {
  record({}, [](CUcontext context) {
    fake::Communicator group(5, 0xabc, 4, 1);
    group.report_captured("ReduceScatter", 5);
    const std::uint64_t node = fake::capture_launch(context, fake::Communicator::kKernel);
    group.report("ReduceScatter", 5, "ncclBfloat16");
    const fake::Kernel copy{.name = fake::Communicator::kKernel,
                            .graph_node = fake::add_graph_node(node)};
    fake::launch_graph(context, {copy, {}});
    fake::launch_graph(context, {copy, {}});
  });
  EXPECT_THAT(recorded(), ElementsAre("reduce_scatter - 40 -", "reduce_scatter - 40 -"));
}

TEST_F(Collectives, AProgramWithoutNcclIsNotWatched) {
  record({}, [](CUcontext context) { launch_until_unwatched(context); });
  EXPECT_THAT(Recorded("trace.bin").all<LastCall>(), IsEmpty());
}

TEST_F(Collectives, TheUsersOwnPluginKeepsItsPlace) {
  expect_plugin({{"NCCL_PROFILER_PLUGIN", "theirs"}}, "theirs");
  std::ofstream("nccl.conf") << "NCCL_DEBUG=WARN\nNCCL_PROFILER_PLUGIN=theirs\n";
  expect_plugin({{"NCCL_CONF_FILE", "nccl.conf"}}, nullptr);
}

}  // namespace
}  // namespace utilyze::test
