// Reductions, transposes, stencils, histograms, softmax and attention as a course writes them, each
// with one fault or none. Arguments name the kernels to run; the default is all.
#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

constexpr int kSide = 8192;
constexpr int kCount = kSide * kSide;
constexpr int kBins = 256;
constexpr int kColumns = 1024;
constexpr int kRows = kCount / kColumns;
constexpr int kKeys = 512;
constexpr int kDepth = 64;
constexpr unsigned kAllLanes = 0xffffffff;

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, step);
  }
  return value;
}

__global__ void fill(float* in, float* /*out*/) {
  unsigned bits = thread_number() * 2654435761U;
  bits = (bits ^ (bits >> 15)) * 2246822519U;
  in[thread_number()] = (bits >> 12) / 1048576.F;
}

__global__ void sum_atomic(float* in, float* out) { atomicAdd(out, in[thread_number()]); }

template <bool kByModulo>
__device__ void sum_by_tree(const float* in, float* out) {
  __shared__ float part[1024];
  const unsigned own = threadIdx.x;
  part[own] = in[thread_number()];
  __syncthreads();
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    const unsigned at = kByModulo ? own : 2 * step * own;
    if (kByModulo ? own % (2 * step) == 0 : at < blockDim.x) {
      part[at] += part[at + step];
    }
    __syncthreads();
  }
  if (own == 0) {
    out[blockIdx.x] = part[0];
  }
}
__global__ void sum_modulo(float* in, float* out) { sum_by_tree<true>(in, out); }
__global__ void sum_interleaved(float* in, float* out) { sum_by_tree<false>(in, out); }

__device__ void sum_range(const float* in, float* out, int from, int to, int step) {
  float sum = 0;
  for (int at = from; at < to; at += step) {
    sum += in[at];
  }
  if (sum = warp_sum(sum); threadIdx.x % 32 == 0) {
    out[thread_number() / 32] = sum;
  }
}
__global__ void sum_chunks(float* in, float* out) {
  const int each = kCount / (gridDim.x * blockDim.x);
  sum_range(in, out, thread_number() * each, (thread_number() + 1) * each, 1);
}
__global__ void sum_few_blocks(float* in, float* out) {
  sum_range(in, out, thread_number(), kCount, gridDim.x * blockDim.x);
}
__global__ void sum_good(float* in, float* out) {
  sum_range(in, out, thread_number(), kCount, gridDim.x * blockDim.x);
}

template <bool kReadsRows>
__device__ void transpose_directly(const float* in, float* out) {
  const int x = blockIdx.x * 32 + threadIdx.x;
  for (int row = threadIdx.y; row < 32; row += 8) {
    const int y = blockIdx.y * 32 + row;
    out[kReadsRows ? x * kSide + y : y * kSide + x] =
        in[kReadsRows ? y * kSide + x : x * kSide + y];
  }
}
__global__ void transpose_stores(float* in, float* out) { transpose_directly<true>(in, out); }
__global__ void transpose_loads(float* in, float* out) { transpose_directly<false>(in, out); }

template <int kWidth>
__device__ void transpose_by_tile(const float* in, float* out) {
  __shared__ float tile[32][kWidth];
  for (int row = 0; row < 32; row += 8) {
    tile[threadIdx.y + row][threadIdx.x] =
        in[(blockIdx.y * 32 + threadIdx.y + row) * kSide + blockIdx.x * 32 + threadIdx.x];
  }
  __syncthreads();
  for (int row = 0; row < 32; row += 8) {
    out[(blockIdx.x * 32 + threadIdx.y + row) * kSide + blockIdx.y * 32 + threadIdx.x] =
        tile[threadIdx.x][threadIdx.y + row];
  }
}
__global__ void transpose_banks(float* in, float* out) { transpose_by_tile<32>(in, out); }
__global__ void transpose_good(float* in, float* out) { transpose_by_tile<33>(in, out); }

template <int kReach, class Number>
__device__ void smooth(const float* in, float* out, int x, int y) {
  if (min(x, y) < kReach || max(x, y) >= kSide - kReach) {
    return;
  }
  float sum = 0;
  for (int step = -kReach; step <= kReach; ++step) {
    sum += Number(0.1) * in[y * kSide + x + step] + Number(0.15) * in[(y + step) * kSide + x];
  }
  out[y * kSide + x] = sum;
}
__device__ int row_number() { return blockIdx.y * blockDim.y + threadIdx.y; }
__global__ void stencil_columns(float* in, float* out) {
  smooth<1, float>(in, out, row_number(), thread_number());
}
__global__ void stencil_doubles(float* in, float* out) {
  smooth<4, double>(in, out, thread_number(), row_number());
}
__global__ void stencil_small_blocks(float* in, float* out) {
  smooth<1, float>(in, out, thread_number(), row_number());
}
__global__ void stencil_good(float* in, float* out) {
  smooth<1, float>(in, out, thread_number(), row_number());
}
__global__ void stencil_wide_good(float* in, float* out) {
  smooth<4, float>(in, out, thread_number(), row_number());
}

// The slow path of sinf needs a stack, which these arguments never use.
__global__ void waves_good(float* in, float* out) {
  float value = in[thread_number()];
  for (int round = 0; round < 8; ++round) {
    value = sinf(value + round);
  }
  out[thread_number()] = value;
}

__device__ int bin_of(float value) { return min(static_cast<int>(value * kBins), kBins - 1); }
__global__ void histogram_global(float* in, float* out) {
  atomicAdd(reinterpret_cast<int*>(out) + bin_of(in[thread_number()]), 1);
}
__global__ void histogram_private(float* in, float* out) {
  int counts[kBins] = {};
  for (int at = thread_number(); at < kCount; at += gridDim.x * blockDim.x) {
    ++counts[bin_of(in[at])];
  }
  for (int bin = 0; bin < kBins; ++bin) {
    out[bin * gridDim.x * blockDim.x + thread_number()] = counts[bin];
  }
}
__global__ void histogram_good(float* in, float* out) {
  __shared__ int counts[kBins];
  counts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 4
  for (int at = thread_number(); at < kCount; at += gridDim.x * blockDim.x) {
    atomicAdd(counts + bin_of(in[at]), 1);
  }
  __syncthreads();
  atomicAdd(reinterpret_cast<int*>(out) + threadIdx.x, counts[threadIdx.x]);
}

__global__ void softmax_thread_rows(float* in, float* out) {
  const int first = thread_number() * kColumns;
  float sum = 0;
  for (int at = first; at < first + kColumns; ++at) {
    sum += expf(in[at]);
  }
  for (int at = first; at < first + kColumns; ++at) {
    out[at] = expf(in[at]) / sum;
  }
}
template <class Number, int kUnrolled>
__device__ void softmax_by_warp(const float* in, float* out) {
  const int first = thread_number() / 32 * kColumns + threadIdx.x % 32;
  float values[kColumns / 32];
  float sum = 0;
#pragma unroll kUnrolled
  for (int at = 0; at < kColumns / 32; ++at) {
    sum += values[at] = exp(static_cast<Number>(in[first + 32 * at]));
  }
  const Number all = warp_sum(sum);
#pragma unroll kUnrolled
  for (int at = 0; at < kColumns / 32; ++at) {
    out[first + 32 * at] = values[at] / (all + Number(1e-9));
  }
}
__global__ void softmax_doubles(float* in, float* out) { softmax_by_warp<double, 32>(in, out); }
__global__ void softmax_stack(float* in, float* out) { softmax_by_warp<float, 4>(in, out); }
__global__ void softmax_much_shared(float* in, float* out) { softmax_by_warp<float, 32>(in, out); }
__global__ void softmax_good(float* in, float* out) { softmax_by_warp<float, 32>(in, out); }

// A thread has one query. Keys and values pass through shared memory.
__device__ __forceinline__ void attend(const float* in, float* out) {
  __shared__ float keys[32][kDepth];
  __shared__ float values[32][kDepth];
  float query[kDepth];
  float result[kDepth] = {};
  float sum = 0;
  const int queries = gridDim.x * blockDim.x;
#pragma unroll
  for (int d = 0; d < kDepth; ++d) {
    query[d] = in[d * queries + thread_number()] / kDepth;
  }
  for (int first = 0; first < kKeys; first += 32) {
    __syncthreads();
    for (int at = threadIdx.x; at < 32 * kDepth; at += blockDim.x) {
      keys[at / kDepth][at % kDepth] = in[first * kDepth + at];
      values[at / kDepth][at % kDepth] = in[(kKeys + first) * kDepth + at];
    }
    __syncthreads();
#pragma unroll 1
    for (int key = 0; key < 32; ++key) {
      float score = 0;
#pragma unroll
      for (int d = 0; d < kDepth; ++d) {
        score += query[d] * keys[key][d];
      }
      sum += score = __expf(score);
#pragma unroll
      for (int d = 0; d < kDepth; ++d) {
        result[d] += score * values[key][d];
      }
    }
  }
#pragma unroll
  for (int d = 0; d < kDepth; ++d) {
    out[d * queries + thread_number()] = result[d] / sum;
  }
}
__global__ void __launch_bounds__(128, 8) attention_spills(float* in, float* out) {
  attend(in, out);
}
__global__ void __launch_bounds__(128, 4) attention_some_spills(float* in, float* out) {
  attend(in, out);
}
__global__ void __launch_bounds__(128) attention_good(float* in, float* out) { attend(in, out); }

// A thread has one key, and reads it along a row of the tile.
template <int kWidth>
__device__ void score(const float* in, float* out) {
  __shared__ float queries[32][kDepth];
  __shared__ float keys[32][kWidth];
  for (int at = threadIdx.y * 32 + threadIdx.x; at < 32 * kDepth; at += 256) {
    queries[at / kDepth][at % kDepth] = in[blockIdx.y * 32 * kDepth + at];
    keys[at / kDepth][at % kDepth] = in[(kSide + blockIdx.x * 32) * kDepth + at];
  }
  __syncthreads();
  float sums[4] = {};
#pragma unroll 1
  for (int d = 0; d < kDepth; ++d) {
    for (int row = 0; row < 4; ++row) {
      sums[row] += queries[threadIdx.y * 4 + row][d] * keys[threadIdx.x][d];
    }
  }
  for (int row = 0; row < 4; ++row) {
    out[(blockIdx.y * 32 + threadIdx.y * 4 + row) * kSide + thread_number()] = sums[row];
  }
}
__global__ void gemm_scores_banks(float* in, float* out) { score<kDepth>(in, out); }
__global__ void gemm_scores_good(float* in, float* out) { score<kDepth + 1>(in, out); }

struct Case {
  std::string name;
  void (*kernel)(float*, float*);
  dim3 grid;
  dim3 block;
  int shared_bytes = 0;
};

float milliseconds(const Case& one, int launches, float* in, float* out) {
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  cudaEventRecord(start);
  for (int launch = 0; launch < launches; ++launch) {
    one.kernel<<<one.grid, one.block, one.shared_bytes>>>(in, out);
  }
  cudaEventRecord(end);
  cudaEventSynchronize(end);
  float ms = 0;
  cudaEventElapsedTime(&ms, start, end);
  return ms / launches;
}

#define CASE(kernel, ...) \
  Case { #kernel, kernel, __VA_ARGS__ }

int main(int argc, char** argv) {
  const dim3 tiles(kSide / 32, kSide / 32);
  const dim3 strips(kSide / 32, kSide / 8);
  const dim3 tile(32, 8);
  const std::vector<Case> cases{CASE(sum_atomic, 4096, 256),
                                CASE(sum_modulo, kCount / 256, 256),
                                CASE(sum_interleaved, kCount / 256, 256),
                                CASE(sum_chunks, 1024, 256),
                                CASE(sum_few_blocks, 16, 256),
                                CASE(sum_good, 8192, 256),
                                CASE(transpose_stores, tiles, tile),
                                CASE(transpose_loads, tiles, tile),
                                CASE(transpose_banks, tiles, tile),
                                CASE(transpose_good, tiles, tile),
                                CASE(stencil_columns, strips, tile),
                                CASE(stencil_doubles, strips, tile),
                                CASE(stencil_small_blocks, dim3(kSide / 16, kSide), 16),
                                CASE(stencil_good, strips, tile),
                                CASE(stencil_wide_good, strips, tile),
                                CASE(waves_good, kCount / 256, 256),
                                CASE(histogram_global, kCount / 4096, 256),
                                CASE(histogram_private, 1024, 256),
                                CASE(histogram_good, 2048, kBins),
                                CASE(softmax_thread_rows, kRows / 128, 128),
                                CASE(softmax_doubles, kRows / 4, 128),
                                CASE(softmax_stack, kRows / 4, 128),
                                CASE(softmax_much_shared, kRows, 32, 48 * 1024),
                                CASE(softmax_good, kRows / 4, 128),
                                CASE(attention_spills, 4224, 128),
                                CASE(attention_some_spills, 4224, 128),
                                CASE(attention_good, 4224, 128),
                                CASE(gemm_scores_banks, tiles, tile),
                                CASE(gemm_scores_good, tiles, tile)};
  float* in = nullptr;
  float* out = nullptr;
  cudaMalloc(&in, sizeof(float) * kCount);
  cudaMalloc(&out, sizeof(float) * kCount);
  fill<<<kCount / 256, 256>>>(in, out);
  for (const Case& one : cases) {
    if (argc == 1 || std::count(argv + 1, argv + argc, one.name) != 0) {
      const int launches = 1 + static_cast<int>(60 / milliseconds(one, 1, in, out));
      cudaFuncAttributes attributes{};
      cudaFuncGetAttributes(&attributes, one.kernel);
      std::printf("%s %.4f ms %zu local\n", one.name.c_str(), milliseconds(one, launches, in, out),
                  attributes.localSizeBytes);
    }
  }
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
