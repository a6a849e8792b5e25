#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "analysis/counters/geometry.h"
#include "support/recorded.h"
#include "support/simulation.h"

#if __has_include(<cuda_occupancy.h>)
#include <cuda_occupancy.h>
#endif

namespace utilyze::test {
namespace {

TEST(TimeSplit, AgreesWithCountingEveryNanosecondHoweverTheChunksFall) {
  constexpr Time kLength = 3000;
  const std::array<Shape, 2> shapes{{{0, "work"}, {1, "ncclDevKernel_Send"}}};
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    std::vector<unsigned> running(kLength + 100);  // A bit each for compute, NCCL and copies.
    const Report report = report_of_bytes({encode([&](Visitor& out, const auto& flush) {
      for (int count = 0; count < 60; ++count) {
        const Time start = 1 + random() % kLength;
        const Time end = start + 1 + random() % 90;
        const auto kind = static_cast<unsigned>(random() % 3);
        if (kind < 2) {
          out.on_kernel({0, 0, start, end, &shapes.at(kind)});
        } else {
          out.on_copy({0, 0, start, end});
        }
        for (Time now = start; now < end; ++now) {
          running[now] |= 1U << kind;
        }
        if (random() % 8 == 0) {
          flush();
        }
      }
    })});
    const auto time_with = [&](unsigned mask, unsigned bits) {
      return std::ranges::count_if(running, [=](unsigned now) { return (now & mask) == bits; });
    };
    const DeviceRow& device = report.devices.at(0);
    EXPECT_EQ(device.time.kernels_ns, time_with(1, 1)) << seed;
    EXPECT_EQ(device.time.communication_only_ns, time_with(3, 2)) << seed;
    EXPECT_EQ(device.time.communication_ns, time_with(2, 2)) << seed;
    EXPECT_EQ(device.time.copies_only_ns, time_with(7, 4)) << seed;
    EXPECT_EQ(device.idle_ns + device.time.copies_only_ns + device.time.communication_only_ns +
                  device.time.kernels_ns,
              device.span_ns)
        << seed;
  }
}

TEST(Ranges, EveryLaunchOfALongTraceFindsItsRange) {
  constexpr Time kSteps = 2500;  // More launches than are remembered at a time.
  const Shape shape{0, "work"};
  const Report report = report_of([&](Visitor& out) {
    for (Time step = 0; step < kSteps; ++step) {
      const Time host = 1'000'000 * (step + 1);
      out.on_range({host, host + 500'000, step % 2 == 0 ? "even" : "odd", "", 1});
      for (Time call = 1; call <= 100; ++call) {
        out.on_launch_call({host + call, 100 * step + call, 1});
        const Time start = host + 5'000'000 + 2000 * call;
        out.on_kernel({0, 0, start, start + 1000 + step % 2, &shape, 100 * step + call});
      }
    }
  });
  ASSERT_EQ(report.ranges.size(), 2);
  EXPECT_EQ(report.ranges[0].kernel_ns, kSteps * 50 * 1001);
  EXPECT_EQ(report.ranges[1].kernel_ns, kSteps * 50 * 1000);
}

TEST(Occupancy, AgreesWithCudasOwnCalculator) {
#if __has_include(<cuda_occupancy.h>)
  const std::array<Device, 5> devices{{{0, "T4", "", 40, 32, 16, 65536, 65536, 0, 7, 5},
                                       {0, "A100", "", 108, 64, 32, 65536, 167936, 1024, 8, 0},
                                       {0, "A10", "", 72, 48, 16, 65536, 102400, 1024, 8, 6},
                                       {0, "L4", "", 58, 48, 24, 65536, 102400, 1024, 8, 9},
                                       {0, "H100", "", 132, 64, 32, 65536, 233472, 1024, 9, 0}}};
  std::mt19937 random(1);
  std::array<int, 4> by_limiter{};
  for (int trial = 0; trial < 20'000; ++trial) {
    const Device& device = devices.at(trial % devices.size());
    cudaOccDeviceProp properties;
    properties.computeMajor = static_cast<int>(*device.compute_major);
    properties.computeMinor = static_cast<int>(*device.compute_minor);
    properties.maxThreadsPerBlock = 1024;
    properties.maxThreadsPerMultiprocessor = static_cast<int>(32 * *device.max_warps_per_sm);
    properties.regsPerBlock = properties.regsPerMultiprocessor = 65536;
    properties.warpSize = 32;
    properties.numSms = static_cast<int>(*device.sm_count);
    properties.sharedMemPerBlock = 49152;
    properties.sharedMemPerMultiprocessor = *device.shared_bytes_per_sm;
    properties.reservedSharedMemPerBlock = *device.reserved_shared_bytes_per_block;
    properties.sharedMemPerBlockOptin =
        properties.sharedMemPerMultiprocessor - properties.reservedSharedMemPerBlock;
    const auto threads = static_cast<std::uint32_t>(1 + random() % (1024U >> (random() % 4)));
    const auto registers = static_cast<std::uint32_t>(16 + random() % (240U >> (random() % 4)));
    const auto shared = static_cast<std::uint32_t>(
        random() % (properties.sharedMemPerBlockOptin >> (random() % 8)));
    cudaOccFuncAttributes function;
    function.maxThreadsPerBlock = 1024;
    function.numRegs = static_cast<int>(registers);
    function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    function.maxDynamicSharedSizeBytes = properties.sharedMemPerBlockOptin;
    const cudaOccDeviceState state;
    cudaOccResult cuda{};
    ASSERT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&cuda, &properties, &function, &state,
                                                      static_cast<int>(threads), shared),
              CUDA_OCC_SUCCESS);
    if (cuda.activeBlocksPerMultiprocessor == 0) {
      continue;  // It could not have run.
    }
    const Occupancy ours =
        *analysis::geometry_of({0, "", {1, 1, 1}, {threads, 1, 1}, registers, shared}, device)
             .occupancy;
    constexpr std::array<unsigned, 4> kFactors{
        OCC_LIMIT_WARPS, OCC_LIMIT_REGISTERS, OCC_LIMIT_SHARED_MEMORY,
        unsigned{OCC_LIMIT_WARPS} | unsigned{OCC_LIMIT_BLOCKS}};
    const auto limiter = static_cast<std::size_t>(ours.limiter);
    ASSERT_EQ(ours.blocks_per_sm, cuda.activeBlocksPerMultiprocessor) << trial;
    ASSERT_NE(cuda.limitingFactors & kFactors.at(limiter), 0) << trial;
    ++by_limiter.at(limiter);
  }
  EXPECT_GT(std::ranges::min(by_limiter), 500);
#else
  GTEST_SKIP() << "there is no cuda_occupancy.h";
#endif
}

}  // namespace
}  // namespace utilyze::test
