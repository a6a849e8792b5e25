#pragma once

__device__ inline float doubled(const float* values, unsigned at) { return values[at] * 2; }

__device__ inline float pair_sum(const float* values, unsigned at) {
  return doubled(values, at) + doubled(values, at * 7);
}
