// Native stacks, graph nodes and device memory on the fake GPU.
#include <algorithm>
#include <set>

#include "capture/stacks/work_stacks.h"
#include "support/injection.h"

namespace utilyze::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

using Stacks = InjectionTest;

Variables native_stacks() { return {{"UTILYZE_STACKS", "on"}, {"UTILYZE_COUNTERS", "off"}}; }

std::map<std::string, std::set<Stack>> stacks_by_kernel(const Recorded& trace) {
  std::map<std::string, std::set<Stack>> stacks;
  for (const Kernel& kernel : trace.all<Kernel>()) {
    stacks[std::string(kernel.shape->name)].insert(kernel.stack);
  }
  return stacks;
}

/// Allocations are positive, and releases negative.
std::vector<std::int64_t> memory_changes(const Recorded& trace) {
  std::vector<std::int64_t> changes;
  for (const Allocation& record : trace.all<Allocation>()) {
    changes.push_back(static_cast<std::int64_t>(record.bytes) * (record.released ? -1 : 1));
  }
  return changes;
}

template <class Params>
void call_with(CUpti_driver_api_trace_cbid function, CUcontext context, const Params& params) {
  fake::call_driver(function, context, &params);
}

void launch_through_a_helper(CUcontext context, const char* name) {
  fake::launch(context, {.name = name});
}

TEST_F(Stacks, AProgramWithoutPythonHasNoneAndSoonNoLaunchCallbackByDefault) {
  record({{"UTILYZE_COUNTERS", "off"}}, [](CUcontext context) { launch_until_unwatched(context); });
  const Recorded trace("trace.bin");
  EXPECT_THAT(trace.all<Frame>(), IsEmpty());
  EXPECT_EQ(trace.all<Kernel>().at(0).stack, std::nullopt);
}

TEST_F(Stacks, TwoCallersOfOneHelperStayApartOnceTheyAreCached) {
  record(native_stacks(), [](CUcontext context) {
    for (int i = 0; i < 20; ++i) {
      launch_through_a_helper(context, "a");
      launch_through_a_helper(context, "b");
    }
  });
  const Recorded trace("trace.bin");
  auto stacks = stacks_by_kernel(trace);
  ASSERT_EQ(stacks["a"].size(), 1U);
  ASSERT_EQ(stacks["b"].size(), 1U);
  EXPECT_NE(stacks["a"], stacks["b"]);
  for (const Frame& frame : trace.all<Frame>()) {
    EXPECT_EQ(frame.kind, FrameKind::kNative);
    EXPECT_NE(frame.build_id, "");
    EXPECT_FALSE(frame.file.ends_with("libutilyze.so"));
  }
}

TEST_F(Stacks, AGraphsNodeKeepsItsStackThroughCopies) {
  record(native_stacks(), [](CUcontext context) {
    const std::uint64_t first = fake::add_graph_node();
    const std::uint64_t second = fake::add_graph_node();
    const std::uint64_t copy = fake::add_graph_node(fake::add_graph_node(first));
    fake::launch_graph(context, {{.name = "first", .graph_node = first},
                                 {.name = "second", .graph_node = second},
                                 {.name = "copy", .graph_node = copy},
                                 {.name = "unknown", .graph_node = 1},
                                 {.name = "launch"}});
  });
  auto stacks = stacks_by_kernel(Recorded("trace.bin"));
  EXPECT_EQ(stacks["copy"], stacks["first"]);
  EXPECT_EQ(stacks["unknown"], stacks["launch"]);
  EXPECT_EQ((std::set{stacks["first"], stacks["second"], stacks["launch"], {Stack()}}).size(), 4U);
}

TEST_F(Stacks, MemoryEndsWhenItIsFreedOrItsContextEnds) {
  record(native_stacks(), [](CUcontext context) {
    CUdeviceptr address = 0x1000;
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, context, cuMemAlloc_v2_params{&address, 100});
    address = 0x2000;
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, context, cuMemAlloc_v2_params{&address, 20});
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, context, cuMemFree_v2_params{0x9000});
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, context, cuMemFree_v2_params{0x2000});
    fake::reset_device(context);
  });
  const Recorded trace("trace.bin");
  EXPECT_THAT(memory_changes(trace), ElementsAre(100, 20, -20, -100));
  EXPECT_EQ(trace.all<Allocation>().front().stack, trace.all<Allocation>().back().stack);
}

TEST_F(Stacks, MemoryWithAHandleLastsUntilItIsBothReleasedAndUnmapped) {
  record(native_stacks(), [](CUcontext context) {
    CUmemAllocationProp place{};
    place.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemGenericAllocationHandle handle = 5;
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemCreate, context,
              cuMemCreate_params{&handle, 64, &place, 0});
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemMap, context, cuMemMap_params{0x1000, 64, 0, handle, 0});
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemRelease, context, cuMemRelease_params{handle});
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemCreate, context,
              cuMemCreate_params{&handle, 8, &place, 0});
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemUnmap, context, cuMemUnmap_params{0xf00, 0x200});
    call_with(CUPTI_DRIVER_TRACE_CBID_cuMemRelease, context, cuMemRelease_params{handle});
  });
  EXPECT_THAT(memory_changes(Recorded("trace.bin")), ElementsAre(64, 8, -64, -8));
}

TEST_F(Stacks, APoolsMemoryIsOnThePoolsGpuWhateverTheCurrentOne) {
  record(
      native_stacks(),
      [](CUcontext context) {
        for (CUdeviceptr address = 1; address <= 4; ++address) {
          call_with(CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync, context,
                    cuMemAllocFromPoolAsync_params{&address, address, nullptr, nullptr});
        }
        CUdeviceptr address = 5;
        call_with(CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync, context,
                  cuMemAllocAsync_params{&address, address, nullptr});
        call_with(CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync, context,
                  cuMemFreeAsync_params{1, nullptr});
      },
      [](fake::Machine& machine) {
        // The driver does not know address 4, which is a graph's.
        machine.pointers = {{1, {.device = 2}},
                            {2, {.type = CU_MEMORYTYPE_HOST}},
                            {3, {.is_managed = true}},
                            {5, {.device = 1}}};
      });
  const Recorded trace("trace.bin");
  std::vector<DeviceId> devices;
  std::ranges::transform(trace.all<Allocation>(), std::back_inserter(devices), &Allocation::device);
  EXPECT_THAT(memory_changes(trace), ElementsAre(1, 4, 5, -1));
  EXPECT_THAT(devices, ElementsAre(2, 0, 1, 2));
}

TEST_F(Stacks, AManagedAllocationGetsTheStackOfItsCall) {
  record(native_stacks(), [](CUcontext context) {
    CUpti_ActivityMemory4 allocation{};
    allocation.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
    allocation.memoryOperationType = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
    allocation.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED;
    allocation.timestamp = fake::now();
    allocation.correlationId =
        fake::call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged, context);
    fake::emit(allocation);
  });
  EXPECT_NE(Recorded("trace.bin").all<UmAllocation>().at(0).stack, std::nullopt);
}

TEST(WorkStacks, CorrelationsMayWrapAroundAndComeOutOfOrder) {
  capture::FrameTable frames;
  capture::WorkStacks stacks(frames);
  const std::vector<std::uint32_t> calls{0xfffffffe, 1, 0xffffffff, 0};
  for (capture::StackId stack = 0; const std::uint32_t correlation : calls) {
    stacks.add_call(correlation, ++stack);
  }
  Visitor nowhere;
  stacks.catch_up(nowhere);
  for (capture::StackId stack = 0; const std::uint32_t correlation : calls) {
    EXPECT_EQ(stacks.find(correlation, 0), ++stack);
  }
  EXPECT_EQ(stacks.find(2, 0), std::nullopt);
}

}  // namespace
}  // namespace utilyze::test
