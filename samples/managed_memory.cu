// Managed-memory patterns whose report is known in advance:
//
//   first_touch  The CPU fills 16 MiB and a kernel faults it all over.
//   prefetch     The same, prefetched: the same bytes move, and no GPU faults.
//   bouncing     The CPU and the GPU take 50 turns at writing one counter.
//   two_gpus     Two GPUs write the same 16 MiB in turn, so all of it is shared.
//
// Usage: managed_memory PATTERN
#include <algorithm>
#include <string>

#include "check.cuh"

constexpr std::size_t kBytes = 16U << 20U;
constexpr std::size_t kCount = kBytes / sizeof(int);
constexpr int kTurns = 50;

__global__ void increment(int* values, std::size_t count) {
  const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) {
    ++values[index];
  }
}

namespace {

void increment_on(int device, int* values, std::size_t count) {
  CHECK(cudaSetDevice(device));
  increment<<<(count + 255) / 256, 256>>>(values, count);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
}

void prefetch_to_first_gpu(const int* values) {
#if CUDART_VERSION >= 13000
  CHECK(cudaMemPrefetchAsync(values, kBytes, {cudaMemLocationTypeDevice, 0}, 0));
#else
  CHECK(cudaMemPrefetchAsync(values, kBytes, 0));
#endif
}

}  // namespace

int main(int argc, char** argv) {
  const std::string pattern = argc == 2 ? argv[1] : "";
  if (pattern != "first_touch" && pattern != "prefetch" && pattern != "bouncing" &&
      pattern != "two_gpus") {
    std::fprintf(stderr, "usage: managed_memory first_touch|prefetch|bouncing|two_gpus\n");
    return 2;
  }
  int* values = nullptr;
  CHECK(cudaMallocManaged(&values, kBytes));
  if (pattern == "bouncing") {
    *values = 0;
    for (int turn = 0; turn < kTurns; ++turn) {
      increment_on(0, values, 1);
      ++*values;
    }
  } else {
    std::fill_n(values, kCount, 0);
    if (pattern == "prefetch") {
      prefetch_to_first_gpu(values);
    }
    increment_on(0, values, kCount);
    if (pattern == "two_gpus") {
      increment_on(1, values, kCount);
    }
  }
  std::printf("the first value is %d\n", *values);
  CHECK(cudaFree(values));
  return 0;
}
