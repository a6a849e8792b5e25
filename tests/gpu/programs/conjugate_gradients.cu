// Conjugate gradients for a Poisson problem with one right-hand side after another. Each solve goes
// on until its residual is small, so their lengths differ.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "check.cuh"

constexpr int kSide = 2048;
constexpr int kCells = kSide * kSide;
constexpr int kThreads = 256;
constexpr int kBlocks = kCells / kThreads;

__global__ void begin(float* x, float* residual, float* direction, int wave) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  x[cell] = 0;
  direction[cell] = residual[cell] = sinf(0.37F * static_cast<float>(wave * (cell % 9973)));
}

__global__ void laplace(const float* from, float* to, float shift) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  const float above = cell >= kSide ? from[cell - kSide] : 0;
  const float below = cell < kCells - kSide ? from[cell + kSide] : 0;
  const float left = cell % kSide > 0 ? from[cell - 1] : 0;
  const float right = cell % kSide < kSide - 1 ? from[cell + 1] : 0;
  to[cell] = (4 + shift) * from[cell] - above - below - left - right;
}

__global__ void combine(float* to, float own, float other, const float* from) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  to[cell] = own * to[cell] + other * from[cell];
}

__global__ void multiply_and_add(const float* one, const float* other, float* sum) {
  float part = 0;
  for (unsigned cell = blockIdx.x * blockDim.x + threadIdx.x; cell < kCells;
       cell += gridDim.x * blockDim.x) {
    part += one[cell] * other[cell];
  }
  atomicAdd(sum, part);
}

using Clock = std::chrono::steady_clock;

float* allocate(std::size_t count) {
  float* memory = nullptr;
  CHECK(cudaMalloc(&memory, count * sizeof(float)));
  return memory;
}

class Solver {
 public:
  void solve(int wave) {
    const float shift = 0.01F * static_cast<float>(1 + wave % 5);
    begin<<<kBlocks, kThreads>>>(x_, residual_, direction_, wave);
    float squares = dot(residual_, residual_);
    const float enough = 1e-8F * squares;
    while (squares > enough) {
      iterations.push_back(Clock::now());
      laplace<<<kBlocks, kThreads>>>(direction_, image_, shift);
      const float length = squares / dot(direction_, image_);
      combine<<<kBlocks, kThreads>>>(x_, 1, length, direction_);
      combine<<<kBlocks, kThreads>>>(residual_, 1, -length, image_);
      const float next = dot(residual_, residual_);
      combine<<<kBlocks, kThreads>>>(direction_, next / squares, 1, residual_);
      squares = next;
    }
  }

  std::vector<Clock::time_point> iterations;

 private:
  float dot(const float* one, const float* other) {
    CHECK(cudaMemset(sum_, 0, sizeof(float)));
    multiply_and_add<<<256, kThreads>>>(one, other, sum_);
    float sum = 0;
    CHECK(cudaMemcpy(&sum, sum_, sizeof(sum), cudaMemcpyDeviceToHost));
    return sum;
  }

  float* x_ = allocate(kCells);
  float* residual_ = allocate(kCells);
  float* direction_ = allocate(kCells);
  float* image_ = allocate(kCells);
  float* sum_ = allocate(1);
};

// The first pass loads the kernels, and is left out.
double median_ms(const std::vector<Clock::time_point>& starts) {
  std::vector<double> lengths;
  for (std::size_t i = 2; i < starts.size(); ++i) {
    lengths.push_back(std::chrono::duration<double, std::milli>(starts[i] - starts[i - 1]).count());
  }
  std::sort(lengths.begin(), lengths.end());
  return (lengths[lengths.size() / 2] + lengths[(lengths.size() - 1) / 2]) / 2;
}

int main() {
  Solver solver;
  std::vector<Clock::time_point> solves;
  for (int wave = 1; wave <= 42; ++wave) {
    solves.push_back(Clock::now());
    solver.solve(wave);
  }
  std::printf("{\"times_ms\": {\"step\": %f, \"iteration\": %f}}\n", median_ms(solves),
              median_ms(solver.iterations));
}
