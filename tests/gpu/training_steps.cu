// A program for the gate to judge, with regressions to plant in it.
//
//     training_steps [more_work | half_occupancy | extra_copy]
#include <nvtx3/nvToolsExt.h>

#include <string>
#include <thread>

#include "check.cuh"

__device__ float g_sink;

__device__ void chain(int steps) {
  float x = static_cast<float>(threadIdx.x);
#pragma unroll 32
  for (int i = 0; i < steps; ++i) {
    x = fmaf(x, 0.999F, 1.0F);
  }
  if (x < 0) {
    g_sink = x;
  }
}

__global__ void forward(int steps) { chain(steps); }
__global__ void backward(int steps) { chain(steps); }
__global__ void tiny(int steps) { chain(steps); }

__global__ void update(float4* weights) {
  float4& mine = weights[blockIdx.x * blockDim.x + threadIdx.x];
  mine = {mine.x + 1, mine.y + 1, mine.z + 1, mine.w + 1};
}

int main(int argc, char** argv) {
  const std::string planted = argc > 1 ? argv[1] : "";
  constexpr std::size_t kWeightBytes = 256U << 20U;
  constexpr std::size_t kBatchBytes = 4U << 20U;
  cudaDeviceProp device{};
  float4* weights = nullptr;
  void* batch = nullptr;
  CHECK(cudaGetDeviceProperties(&device, 0));
  CHECK(cudaMalloc(&weights, kWeightBytes));
  CHECK(cudaMallocHost(&batch, kBatchBytes));
  const int sms = device.multiProcessorCount;
  // Room for eight blocks of two warps on each SM, or for four.
  const int blocks_per_sm = planted == "half_occupancy" ? 4 : 8;
  const auto shared = static_cast<int>(device.sharedMemPerMultiprocessor / blocks_per_sm - 2048);
  CHECK(cudaFuncSetAttribute(backward, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));

  for (int step = 0; step < 100; ++step) {
    nvtxRangePushA("step");
    for (int copy = 0; copy < (planted == "extra_copy" ? 2 : 1); ++copy) {
      CHECK(cudaMemcpyAsync(weights, batch, kBatchBytes, cudaMemcpyHostToDevice));
    }
    nvtxRangePushA("forward");
    forward<<<sms * 8, 256>>>(planted == "more_work" ? 70'400 : 64'000);
    nvtxRangePop();
    // From a thread with no range of its own, as PyTorch does it.
    std::thread([&] { backward<<<sms * 32, 64, shared>>>(64'000); }).join();
    for (int i = 0; i < 10; ++i) {
      tiny<<<1, 32>>>(100);
    }
    update<<<kWeightBytes / sizeof(float4) / 256, 256>>>(weights);
    nvtxRangePop();
  }
  tiny<<<1, 32>>>(100);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
}
