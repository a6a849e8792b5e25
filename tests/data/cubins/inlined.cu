#include "loads.cuh"

__device__ __noinline__ float apart(float value) { return __sinf(value); }

extern "C" __global__ void reduce(float* values) {
  float sum = pair_sum(values, threadIdx.x);
  sum += __shfl_down_sync(~0U, sum, 1);
  atomicAdd(values, sum);
}

extern "C" __global__ void divide(float* values) {
  values[threadIdx.x] = apart(values[blockIdx.x]) / values[3];
}
