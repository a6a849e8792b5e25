// Two kernels that spend their time in inlined functions: one of CUDA's that a header of the
// program calls, and one of CUB's that the kernel calls itself.
#include <chrono>
#include <cub/block/block_reduce.cuh>

#include "check.cuh"
#include "shuffles.cuh"

constexpr int kThreads = 256;
constexpr int kBlocks = 1024;
constexpr int kRounds = 1024;

__global__ void pass_round(int* values, int rounds) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  values[at] = passed_round(values[at], rounds);
}

__global__ void sum_blocks(int* values, int rounds) {
  using Reduce = cub::BlockReduce<int, kThreads, cub::BLOCK_REDUCE_RAKING>;
  __shared__ Reduce::TempStorage storage[2];
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  int value = values[at];
  for (int round = 0; round < rounds; round += 2) {
    value = Reduce(storage[1]).Sum(Reduce(storage[0]).Sum(value));
  }
  values[at] = value;
}

int main() {
  using Clock = std::chrono::steady_clock;
  int* values = nullptr;
  CHECK(cudaMalloc(&values, kBlocks * kThreads * sizeof(int)));
  CHECK(cudaMemset(values, 0, kBlocks * kThreads * sizeof(int)));
  for (const auto end = Clock::now() + std::chrono::seconds(2); Clock::now() < end;) {
    pass_round<<<kBlocks, kThreads>>>(values, 4 * kRounds);
    sum_blocks<<<kBlocks, kThreads>>>(values, kRounds);
    CHECK(cudaDeviceSynchronize());
  }
}
