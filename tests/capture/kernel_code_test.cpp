// What a trace says of a kernel's code: its local memory, and the binary that launched it.
#include <filesystem>
#include <set>

#include "support/injection.h"

namespace utilyze::test {
namespace {

using testing::ElementsAre;

class KernelCode : public InjectionTest {
 protected:
  /// Each kernel's name with its bytes, in the order of the names.
  static std::set<std::string> local_memory() {
    const Recorded trace("trace.bin");
    std::set<std::string> all;
    for (const Kernel& kernel : trace.all<Kernel>()) {
      const std::optional<std::uint32_t> bytes = kernel.shape->local_bytes;
      all.insert(std::string(kernel.shape->name) + " " + (bytes ? std::to_string(*bytes) : "?"));
    }
    return all;
  }
};

TEST_F(KernelCode, ALoneKernelHasItsOwnLocalMemory) {
  record({}, [](CUcontext context) { fake::launch(context, {.name = "a", .local_bytes = 3704}); });
  EXPECT_THAT(local_memory(), ElementsAre("a 3704"));
}

TEST_F(KernelCode, WhatTheDriverAddsForALaterModuleIsNoKernels) {
  record({}, [](CUcontext context) {
    fake::launch(context, {.name = "a"});
    fake::machine().drivers_local_bytes += 352;
    fake::launch(context, {.name = "b"});
    fake::launch(context, {.name = "a"});
    fake::launch_graph(context, {{.name = "node"}, {.name = "spilling_node", .local_bytes = 64}});
  });
  EXPECT_THAT(local_memory(), ElementsAre("a 0", "b 0", "node 0", "spilling_node ?"));
}

TEST_F(KernelCode, AnAutotunersBuildsOfOneNameAreToldApart) {
  record({}, [](CUcontext context) {
    fake::launch(context, {.name = "fill"});
    for (const unsigned bytes : {664U, 0U, 3920U}) {
      fake::launch(context, {.name = "tuned", .local_bytes = bytes});
    }
  });
  EXPECT_THAT(local_memory(), ElementsAre("fill 0", "tuned 0", "tuned 3920", "tuned 664"));
}

TEST_F(KernelCode, ALongRunIsNotWatchedUntilAKernelCannotBeTold) {
  record({}, [](CUcontext context) {
    launch_until_unwatched(context, "a");
    fake::launch(context, {.name = "b"});
    fake::launch(context, {.name = "c", .local_bytes = 48});
    wait_until(watches_launches);
    fake::launch(context, {.name = "c", .local_bytes = 48});
  });
  EXPECT_THAT(local_memory(), ElementsAre("a 0", "b 0", "c 48", "c ?"));
}

TEST_F(KernelCode, TheBinaryIsRecordedOnlyWithStacks) {
  for (const char* stacks : {"on", "off"}) {
    std::filesystem::remove("trace.bin");
    record({{"UTILYZE_STACKS", stacks}}, [](CUcontext context) { fake::launch(context, {}); });
    const Recorded trace("trace.bin");
    EXPECT_EQ(std::filesystem::path(trace.all<Kernel>().at(0).shape->binary).filename(),
              stacks == std::string("on") ? "libfake_gpu.so" : "");
  }
}

}  // namespace
}  // namespace utilyze::test
