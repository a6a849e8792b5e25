#pragma once

// Each shuffle waits for the one before, so nearly all samples fall within CUDA's header.
__device__ inline int passed_round(int value, int rounds) {
#pragma unroll 32
  for (int round = 0; round < rounds; ++round) {
    value = __shfl_sync(~0U, value, value);
  }
  return value;
}
