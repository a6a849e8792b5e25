// Implicit time steps of the heat equation, each with its own number of Jacobi sweeps. It prints
// the median of its time steps and of its sweeps, for the report's to be compared with.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "check.cuh"

constexpr int kSide = 8192;
constexpr int kCells = kSide * kSide;

__global__ void add_source(float* heat, float* source) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  source[cell] = heat[cell] + (cell % 1000 == 0 ? 1.0F : 0.0F);
}

__global__ void sweep(const float* from, const float* source, float* to) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= kSide && cell < kCells - kSide) {
    to[cell] =
        (source[cell] + from[cell - 1] + from[cell + 1] + from[cell - kSide] + from[cell + kSide]) /
        5;
  }
}

__global__ void residual(const float* one, const float* other, float* sum) {
  atomicAdd(sum, fabsf(one[threadIdx.x + kSide] - other[threadIdx.x + kSide]));
}

using Clock = std::chrono::steady_clock;

double median_ms(const std::vector<Clock::time_point>& starts) {
  std::vector<double> lengths;
  for (std::size_t i = 1; i < starts.size(); ++i) {
    lengths.push_back(std::chrono::duration<double, std::milli>(starts[i] - starts[i - 1]).count());
  }
  std::sort(lengths.begin(), lengths.end());
  return (lengths[lengths.size() / 2] + lengths[(lengths.size() - 1) / 2]) / 2;
}

float* zeroed(std::size_t count) {
  float* memory = nullptr;
  CHECK(cudaMalloc(&memory, count * sizeof(float)));
  CHECK(cudaMemset(memory, 0, count * sizeof(float)));
  return memory;
}

int main() {
  float* heat = zeroed(kCells);
  float* next = zeroed(kCells);
  float* source = zeroed(kCells);
  float* sum = zeroed(1);
  // Loading a kernel would lengthen the host's first step before the GPU's has begun.
  cudaFuncAttributes attributes{};
  CHECK(cudaFuncGetAttributes(&attributes, add_source));
  std::vector<Clock::time_point> steps;
  std::vector<Clock::time_point> sweeps;
  for (int step = 0; step < 50; ++step) {
    steps.push_back(Clock::now());
    add_source<<<kCells / 256, 256>>>(heat, source);
    for (int left = 20 + step * step % 23; left > 0; --left) {
      sweeps.push_back(Clock::now());
      sweep<<<kCells / 256, 256>>>(heat, source, next);
      residual<<<1, 256>>>(heat, next, sum);
      float error = 0;
      CHECK(cudaMemcpy(&error, sum, sizeof(error), cudaMemcpyDeviceToHost));
      std::swap(heat, next);
    }
  }
  std::printf("{\"times_ms\": {\"step\": %f, \"iteration\": %f}}\n", median_ms(steps),
              median_ms(sweeps));
}
