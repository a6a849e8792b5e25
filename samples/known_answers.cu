// Five kernels of about 1 ms. nvidia-smi shows 100% for each; what they really use is known:
//
//   kernel            SM active       warps active                  DRAM
//   one_thread        1 SM of all     1 warp of all                 0
//   half_the_sms      50%             1024 threads on half the SMs  0
//   one_warp_per_sm   100%            1 warp on each SM             0
//   full_occupancy    100%            100%                          0
//   bandwidth_copy    about 100%      high                          near the peak
//
// Usage: known_answers [LAUNCHES [KERNEL]]
#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "check.cuh"
#include "spin.cuh"

constexpr std::uint64_t kSpinNs = 1'000'000;

__global__ void one_thread() { spin(kSpinNs); }
__global__ void half_the_sms() { spin(kSpinNs); }
__global__ void one_warp_per_sm() { spin(kSpinNs); }
__global__ void full_occupancy() { spin(kSpinNs); }

__global__ void bandwidth_copy(const float4* from, float4* to, std::size_t count) {
  const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) {
    to[index] = from[index];
  }
}

int main(int argc, char** argv) {
  const int launches = argc > 1 ? std::atoi(argv[1]) : 200;
  const std::string only = argc > 2 ? argv[2] : "";

  cudaDeviceProp gpu{};
  CHECK(cudaGetDeviceProperties(&gpu, 0));
  const int sms = gpu.multiProcessorCount;
  const int half_sm_threads = std::min(gpu.maxThreadsPerMultiProcessor / 2, 1024);
  const std::size_t bytes = std::min(std::size_t{3} << 29U, gpu.totalGlobalMem / 8);
  const std::size_t count = bytes / sizeof(float4);
  float4* from = nullptr;
  float4* to = nullptr;
  CHECK(cudaMalloc(&from, bytes));
  CHECK(cudaMalloc(&to, bytes));

  const std::vector<std::pair<std::string, std::function<void()>>> kernels{
      {"one_thread", [&] { one_thread<<<1, 1>>>(); }},
      {"half_the_sms", [&] { half_the_sms<<<sms / 2, 1024>>>(); }},
      {"one_warp_per_sm", [&] { one_warp_per_sm<<<sms, 32>>>(); }},
      {"full_occupancy", [&] { full_occupancy<<<2 * sms, half_sm_threads>>>(); }},
      {"bandwidth_copy", [&] { bandwidth_copy<<<(count + 255) / 256, 256>>>(from, to, count); }},
  };
  int ran = 0;
  for (const auto& [name, launch] : kernels) {
    for (int i = 0; i < launches && (only.empty() || only == name); ++i, ++ran) {
      launch();
      CHECK(cudaGetLastError());
    }
  }
  CHECK(cudaDeviceSynchronize());
  if (ran == 0) {
    std::fprintf(stderr,
                 "usage: known_answers [LAUNCHES [KERNEL]]; the source lists the kernels\n");
    return 2;
  }
  std::printf("ran %d kernels on %s\n", ran, gpu.name);
  return 0;
}
