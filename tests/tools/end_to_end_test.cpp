// From raw CUPTI records, through the real library and its trace, to the report.
#include <nlohmann/json.hpp>

#include "fakes/fake_unified_memory.h"
#include "support/injection.h"

namespace utilyze::test {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::json;
using EndToEnd = InjectionTest;

TEST_F(EndToEnd, BothModesRecoverWhatTheKernelsTrulyUsed) {
  for (const char* mode : {"sampled", "exact"}) {
    record({{"UTILYZE_COUNTERS", mode}}, [](CUcontext context) {
      for (int i = 0; i < 100; ++i) {
        fake::launch(context, {.name = "wide", .duration = 400us, .sm_pct = 95, .dram_pct = 10},
                     1 + i % 3);
        fake::launch(
            context,
            {.name = "narrow", .duration = 150us, .blocks = 20, .sm_pct = 18, .dram_pct = 45});
      }
    });
    const Json kernels =
        Json::parse(shell(UTILYZE_REPORT " trace.bin --format json").out)["kernels"];
    ASSERT_EQ(kernels.size(), 2U);
    EXPECT_EQ(kernels[1]["sm_active"]["source"], mode);
    EXPECT_NEAR(kernels[0]["sm_active"]["pct"], 95, 0.5);
    EXPECT_NEAR(kernels[1]["sm_active"]["pct"], 18, 0.5);
    EXPECT_NEAR(kernels[1]["dram_active"]["pct"], 45, 0.5);
  }
}

TEST_F(EndToEnd, ThreeGpusShareAndEvictPages) {
  record({}, [](CUcontext) {
    constexpr auto kDemand = CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_COHERENCE;
    constexpr auto kRead = CUPTI_ACTIVITY_UNIFIED_MEMORY_ACCESS_TYPE_READ;
    fake::create_context(1);
    fake::create_context(2);
    fake::emit_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, 0x10000, 0x8000);
    fake::emit_um({fake::kToGpu, 0x10000, 0x8000, 0, 0, kDemand});
    fake::emit_um({fake::kBetweenGpus, 0x17000, 0x1000, 0, 2, kDemand});
    fake::emit_um({fake::kToCpu, 0x10000, 0x6000, 0, 0,
                   CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_EVICTION});
    fake::emit_um({fake::kGpuFault, 0x10000, 7, 1, 0, kRead});
    fake::emit_um({fake::kToGpu, 0x10000, 0x2000, 0, 1, kDemand});
    fake::emit_um({fake::kToGpu, 0x12000, 0x1000, 0, 2,
                   CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_PREFETCH});
    fake::emit_um({fake::kToGpu, 0x13000, 0x1000, 0, 0, kDemand});
    fake::emit_um({fake::kCpuFault, 0x14000, 0x401000, 0, 0, kRead});
    fake::emit_um({fake::kGpuFault, 0, 1, 1, 0, kRead});
    fake::emit_um({fake::kGpuFault, 0, 1, 2, 0, kRead});
  });
  const Json memory =
      Json::parse(shell(UTILYZE_REPORT " memory trace.bin --format json").out)["unified_memory"];
  EXPECT_EQ(memory["evictions"], Json({{"used_by_other_gpu_bytes", 0x2000},
                                       {"used_by_same_gpu_bytes", 0x1000},
                                       {"used_by_cpu_bytes", 0x1000},
                                       {"prefetched_to_other_gpu_bytes", 0x1000},
                                       {"prefetched_to_same_gpu_bytes", 0},
                                       {"never_seen_again_bytes", 0x1000}}));
  EXPECT_EQ(memory["allocations"][0]["shared_bytes"], 0x4000);
  EXPECT_EQ(memory["faults"][0], Json({{"processor", "cpu"}, {"access", "read"}, {"count", 1}}));
  EXPECT_EQ(memory["faults"][1], Json({{"processor", "gpu1"}, {"access", "read"}, {"count", 8}}));

  const Json totals =
      Json::parse(shell(UTILYZE_REPORT " trace.bin --format json").out)["unified_memory"];
  EXPECT_EQ(totals["shared_bytes"], 0x4000);
  EXPECT_EQ(totals["evicted_bytes"], 0x6000);
  EXPECT_EQ(totals["evicted_then_used_by_other_gpu_bytes"], 0x2000);
}

}  // namespace
}  // namespace utilyze::test
