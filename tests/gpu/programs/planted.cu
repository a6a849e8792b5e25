// Kernels with one fault each, and their repaired twins (_v2). test_planted.py names the faults.
//
// Usage: planted [KERNEL...]. With PLANTED_ONCE set, each kernel is launched just once.
// The sizes suit a GPU of 132 multiprocessors and are multiples of every tile.

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

constexpr int kElements = 1 << 26;
constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffu;

__device__ __forceinline__ int ThreadIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __forceinline__ float WarpSum(float value) {
  for (int step = kWarp / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

__device__ __forceinline__ float WarpMax(float value) {
  for (int step = kWarp / 2; step > 0; step /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}

__device__ __forceinline__ float BlockSum(float value) {
  __shared__ float partial[kWarp];
  const unsigned lane = threadIdx.x % kWarp;
  value = WarpSum(value);
  if (lane == 0) partial[threadIdx.x / kWarp] = value;
  __syncthreads();
  return WarpSum(lane < blockDim.x / kWarp ? partial[lane] : 0.0f);
}

__device__ __forceinline__ unsigned Hash(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

// Values in [0, 1).
__global__ void fill_uniform(float* values) {
  values[ThreadIndex()] = (Hash(ThreadIndex()) >> 8) * 0x1p-24f;
}

// Five-point stencil.

constexpr int kSide = 8192;

__device__ __forceinline__ void Relax(const float* in, float* out, int side, int row, int column) {
  if (row == 0 || column == 0 || row >= side - 1 || column >= side - 1) return;
  const int at = row * side + column;
  out[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - side] + in[at + side]);
}

__global__ void jacobi_step(const float* in, float* out, int side) {
  Relax(in, out, side, ThreadIndex(), blockIdx.y * blockDim.y + threadIdx.y);
}

__global__ void jacobi_step_v2(const float* in, float* out, int side) {
  Relax(in, out, side, blockIdx.y * blockDim.y + threadIdx.y, ThreadIndex());
}

// Batched transpose, in blocks of 32 x 4 threads.

constexpr int kImages = 64, kChannels = 256, kPixels = 4096;

template <int kPitch>
__device__ __forceinline__ void ToChannelsLast(const float* in, float* out, int channels,
                                               int pixels) {
  __shared__ float tile[32][kPitch];
  const int image = blockIdx.z * channels * pixels;
  const int pixel = blockIdx.x * 32, channel = blockIdx.y * 32;
  const int x = threadIdx.x, y = threadIdx.y;
#pragma unroll
  for (int i = 0; i < 32; i += 4) {
    tile[y + i][x] = in[image + (channel + y + i) * pixels + pixel + x];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 32; i += 4) {
    out[image + (pixel + y + i) * channels + channel + x] = tile[x][y + i];
  }
}

__global__ void nchw_to_nhwc(const float* in, float* out, int channels, int pixels) {
  ToChannelsLast<32>(in, out, channels, pixels);
}

__global__ void nchw_to_nhwc_v2(const float* in, float* out, int channels, int pixels) {
  ToChannelsLast<33>(in, out, channels, pixels);
}

// Q K^T for 32 queries and 32 keys, in blocks of 32 x 8 threads.

constexpr int kScoreHeads = 32, kTokens = 1024, kHeadSize = 64;

template <int kPitch>
__device__ __forceinline__ void Scores(const float* q, const float* k, float* scores, int tokens) {
  __shared__ float queries[32][kHeadSize];
  __shared__ float keys[32][kPitch];
  const int first_query = blockIdx.z * tokens + blockIdx.y * 32;
  const int first_key = blockIdx.z * tokens + blockIdx.x * 32;
  const int x = threadIdx.x, y = threadIdx.y;
#pragma unroll
  for (int i = 0; i < 32; i += 8) {
#pragma unroll
    for (int d = 0; d < kHeadSize; d += 32) {
      queries[y + i][d + x] = q[(first_query + y + i) * kHeadSize + d + x];
      keys[y + i][d + x] = k[(first_key + y + i) * kHeadSize + d + x];
    }
  }
  __syncthreads();
  float dot[4] = {};
#pragma unroll 16
  for (int d = 0; d < kHeadSize; ++d) {
#pragma unroll
    for (int i = 0; i < 4; ++i) dot[i] += queries[y + 8 * i][d] * keys[x][d];
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    scores[(first_query + y + 8 * i) * tokens + blockIdx.x * 32 + x] = 0.125f * dot[i];
  }
}

__global__ void attention_scores(const float* q, const float* k, float* scores, int tokens) {
  Scores<kHeadSize>(q, k, scores, tokens);
}

__global__ void attention_scores_v2(const float* q, const float* k, float* scores, int tokens) {
  Scores<kHeadSize + 1>(q, k, scores, tokens);
}

// Histogram of values in [0, 1).

constexpr int kBins = 2048;

__device__ __forceinline__ void Count(unsigned* bins, float4 values) {
  atomicAdd(&bins[static_cast<int>(values.x * kBins)], 1u);
  atomicAdd(&bins[static_cast<int>(values.y * kBins)], 1u);
  atomicAdd(&bins[static_cast<int>(values.z * kBins)], 1u);
  atomicAdd(&bins[static_cast<int>(values.w * kBins)], 1u);
}

__global__ void calibration_histogram(const float4* values, unsigned* bins, int count) {
  for (int i = ThreadIndex(); i < count; i += gridDim.x * blockDim.x) Count(bins, values[i]);
}

__global__ void calibration_histogram_v2(const float4* values, unsigned* bins, int count) {
  __shared__ unsigned own[kBins];
  for (int i = threadIdx.x; i < kBins; i += blockDim.x) own[i] = 0;
  __syncthreads();
  for (int i = ThreadIndex(); i < count; i += gridDim.x * blockDim.x) Count(own, values[i]);
  __syncthreads();
  for (int i = threadIdx.x; i < kBins; i += blockDim.x) atomicAdd(&bins[i], own[i]);
}

// Sum of squares.

__device__ __forceinline__ float Squares(float4 v) {
  return v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
}

__global__ void gradient_norm(const float4* gradient, float* total, int count) {
  const float sum = WarpSum(ThreadIndex() < count ? Squares(gradient[ThreadIndex()]) : 0.0f);
  if (threadIdx.x % kWarp == 0) atomicAdd(total, sum);
}

__global__ void gradient_norm_v2(const float4* gradient, float* total, int count) {
  float sum = 0.0f;
  for (int i = ThreadIndex(); i < count; i += gridDim.x * blockDim.x) sum += Squares(gradient[i]);
  sum = BlockSum(sum);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

// Edge-preserving 5 x 5 stencil. The input has a border, and rows of `pitch` values.

constexpr int kPhotoSide = 4096, kPhotoPitch = kPhotoSide + 32, kWindow = 5;

template <typename Weight>
__device__ __forceinline__ void Smooth(const float* in, float* out, int pitch, Weight weigh) {
  const int at = (blockIdx.y * blockDim.y + threadIdx.y) * pitch + ThreadIndex();
  const float centre = in[at + kWindow / 2 * (pitch + 1)];
  float sum = 0.0f, weights = 0.0f;
#pragma unroll
  for (int y = 0; y < kWindow; ++y) {
#pragma unroll
    for (int x = 0; x < kWindow; ++x) {
      const float value = in[at + y * pitch + x];
      const int dx = x - kWindow / 2, dy = y - kWindow / 2;
      const float weight = weigh(value - centre, dx * dx + dy * dy);
      sum += weight * value;
      weights += weight;
    }
  }
  out[at] = sum / weights;
}

__global__ void bilateral_filter(const float* in, float* out, int pitch, float sharpness) {
  Smooth(in, out, pitch, [=](float difference, int distance) -> float {
    return exp(-0.5 * sharpness * difference * difference - 0.125 * distance);
  });
}

__global__ void bilateral_filter_v2(const float* in, float* out, int pitch, float sharpness) {
  Smooth(in, out, pitch, [=](float difference, int distance) -> float {
    return expf(-0.5f * sharpness * difference * difference - 0.125f * distance);
  });
}

// Softmax with one warp to a row, which it reads only once.

constexpr int kMaxPerLane = 64, kSoftmaxColumns = kMaxPerLane * kWarp;

__device__ __forceinline__ void Softmax(const float* in, float* out, int per_lane) {
  const int first = ThreadIndex() / kWarp * per_lane * kWarp + threadIdx.x % kWarp;
  float values[kMaxPerLane];
  float largest = -INFINITY, sum = 0.0f;
#pragma unroll
  for (int i = 0; i < per_lane; ++i) {
    values[i] = in[first + i * kWarp];
    largest = fmaxf(largest, values[i]);
  }
  largest = WarpMax(largest);
#pragma unroll
  for (int i = 0; i < per_lane; ++i) {
    values[i] = __expf(values[i] - largest);
    sum += values[i];
  }
  const float scale = 1.0f / WarpSum(sum);
#pragma unroll
  for (int i = 0; i < per_lane; ++i) out[first + i * kWarp] = values[i] * scale;
}

__global__ void warp_softmax(const float* __restrict__ in, float* __restrict__ out, int columns) {
  Softmax(in, out, columns / kWarp);
}

__global__ void warp_softmax_v2(const float* __restrict__ in, float* __restrict__ out) {
  Softmax(in, out, kSoftmaxColumns / kWarp);
}

// C = A^T B in tiles of 128 x 128, with 8 x 8 results to each of 256 threads.

constexpr int kGemmM = 132 * 128, kGemmN = 1024, kGemmK = 256;

__device__ __forceinline__ void Multiply(const float4* a, const float4* b, float4* c, int m, int n,
                                         int k) {
  constexpr int kDepth = 16;
  __shared__ float4 a_tile[kDepth][32], b_tile[kDepth][32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int x = threadIdx.x % 16, y = threadIdx.x / 16;
  float sums[8][8] = {};
  for (int start = 0; start < k; start += kDepth) {
#pragma unroll
    for (int d = 0; d < kDepth; d += 8) {
      a_tile[d + warp][lane] = a[(start + d + warp) * (m / 4) + blockIdx.y * 32 + lane];
      b_tile[d + warp][lane] = b[(start + d + warp) * (n / 4) + blockIdx.x * 32 + lane];
    }
    __syncthreads();
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      const float4 a0 = a_tile[d][y], a1 = a_tile[d][y + 16];
      const float4 b0 = b_tile[d][x], b1 = b_tile[d][x + 16];
      const float left[8] = {a0.x, a0.y, a0.z, a0.w, a1.x, a1.y, a1.z, a1.w};
      const float right[8] = {b0.x, b0.y, b0.z, b0.w, b1.x, b1.y, b1.z, b1.w};
#pragma unroll
      for (int i = 0; i < 8; ++i) {
#pragma unroll
        for (int j = 0; j < 8; ++j) sums[i][j] += left[i] * right[j];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int row = blockIdx.y * 128 + i / 4 * 64 + y * 4 + i % 4;
    float4* to = c + row * (n / 4) + blockIdx.x * 32 + x;
    to[0] = make_float4(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
    to[16] = make_float4(sums[i][4], sums[i][5], sums[i][6], sums[i][7]);
  }
}

__global__ void __launch_bounds__(256, 3)
    sgemm_tn(const float4* a, const float4* b, float4* c, int m, int n, int k) {
  Multiply(a, b, c, m, n, k);
}

__global__ void __launch_bounds__(256, 2)
    sgemm_tn_v2(const float4* a, const float4* b, float4* c, int m, int n, int k) {
  Multiply(a, b, c, m, n, k);
}

// RMS normalisation with one block to a row.

constexpr int kHidden = 1024, kMaxHidden = 11008, kNormThreads = 64;

__device__ __forceinline__ void Normalise(const float* in, float* out, float* row, int hidden) {
  const int first = blockIdx.x * hidden;
  float sum = 0.0f;
#pragma unroll 4
  for (int i = threadIdx.x; i < hidden; i += kNormThreads) {
    const float value = in[first + i];
    row[i] = value;
    sum += value * value;
  }
  const float scale = rsqrtf(BlockSum(sum) / hidden + 1e-6f);
  for (int i = threadIdx.x; i < hidden; i += kNormThreads) out[first + i] = row[i] * scale;
}

__global__ void rms_norm(const float* __restrict__ in, float* __restrict__ out, int hidden) {
  __shared__ float row[kMaxHidden];
  Normalise(in, out, row, hidden);
}

__global__ void rms_norm_v2(const float* __restrict__ in, float* __restrict__ out, int hidden) {
  extern __shared__ float fitted_row[];
  Normalise(in, out, fitted_row, hidden);
}

// Column sums.

constexpr int kFeatures = 8192, kSamples = kElements / kFeatures;

__global__ void bias_gradient(const float* gradient, float* sums, int rows, int columns) {
  float sum = 0.0f;
  for (int row = 0; row < rows; ++row) sum += gradient[row * columns + ThreadIndex()];
  sums[ThreadIndex()] += sum;
}

__global__ void bias_gradient_v2(const float* gradient, float* sums, int rows, int columns) {
  const int share = rows / gridDim.y;
  gradient += blockIdx.y * share * columns;
  float sum = 0.0f;
  for (int row = 0; row < share; ++row) sum += gradient[row * columns + ThreadIndex()];
  atomicAdd(&sums[ThreadIndex()], sum);
}

// Attention to a short context with one thread to a query. Queries and results are
// [head][d][query].

constexpr int kCrossHeads = 12 * 12, kQueries = 8192, kContext = 256, kCrossSize = 16;
constexpr int kCrossThreads = 1024;

__device__ __forceinline__ void Attend(const float* q, const float* k, const float* v, float* out,
                                       int begin, int end) {
  __shared__ __align__(16) float keys[kContext * kCrossSize];
  __shared__ __align__(16) float values[kContext * kCrossSize];
  for (int i = threadIdx.x; i < kContext * kCrossSize; i += blockDim.x) {
    keys[i] = k[blockIdx.x * kContext * kCrossSize + i];
    values[i] = v[blockIdx.x * kContext * kCrossSize + i];
  }
  __syncthreads();
  for (int query = begin + threadIdx.x; query < end; query += blockDim.x) {
    const int first = blockIdx.x * kCrossSize * kQueries + query;
    float own[kCrossSize], result[kCrossSize] = {};
#pragma unroll
    for (int d = 0; d < kCrossSize; ++d) own[d] = 0.25f * q[first + d * kQueries];
    float largest = -INFINITY, sum = 0.0f;
#pragma unroll 1
    for (int key = 0; key < kContext; ++key) {
      float score = 0.0f;
#pragma unroll
      for (int d = 0; d < kCrossSize; ++d) score += own[d] * keys[key * kCrossSize + d];
      const float next = fmaxf(largest, score);
      const float decay = __expf(largest - next), weight = __expf(score - next);
      largest = next;
      sum = sum * decay + weight;
#pragma unroll
      for (int d = 0; d < kCrossSize; ++d) {
        result[d] = result[d] * decay + weight * values[key * kCrossSize + d];
      }
    }
    const float scale = 1.0f / sum;
#pragma unroll
    for (int d = 0; d < kCrossSize; ++d) out[first + d * kQueries] = result[d] * scale;
  }
}

__global__ void __launch_bounds__(kCrossThreads, 1)
    cross_attention(const float* q, const float* k, const float* v, float* out) {
  Attend(q, k, v, out, 0, kQueries);
}

__global__ void __launch_bounds__(kCrossThreads, 1)
    cross_attention_v2(const float* q, const float* k, const float* v, float* out) {
  Attend(q, k, v, out, blockIdx.y * kCrossThreads, (blockIdx.y + 1) * kCrossThreads);
}

// Reaction terms of three materials. The twin is given the cells in runs of one material.

constexpr int kCells = 1 << 23, kSubsteps = 128;

__global__ void assign_materials(int* materials, int run) {
  materials[ThreadIndex()] = Hash(ThreadIndex() / run) % 3;
}

__device__ __forceinline__ void React(const int* materials, const float* in, float* out, int steps,
                                      float dt) {
  const int material = materials[ThreadIndex()];
  float u = in[ThreadIndex()], w = 0.1f;
  if (material == 0) {
    for (int i = 0; i < steps; ++i) {
      u += dt * (u - u * u * u * 0.33f - w);
      w += dt * 0.08f * (u + 0.7f - 0.8f * w);
    }
  } else if (material == 1) {
    for (int i = 0; i < steps; ++i) {
      const float rate = u * w * w;
      u += dt * (0.04f * (1.0f - u) - rate);
      w += dt * (rate - 0.1f * w);
    }
  } else {
    for (int i = 0; i < steps; ++i) {
      w += dt * (1.5f * (1.0f - u * u) * w - u);
      u += dt * w;
    }
  }
  out[ThreadIndex()] = u + w;
}

__global__ void reaction_step(const int* materials, const float* in, float* out, int steps,
                              float dt) {
  React(materials, in, out, steps, dt);
}

__global__ void reaction_step_v2(const int* materials, const float* in, float* out, int steps,
                                 float dt) {
  React(materials, in, out, steps, dt);
}

namespace {

constexpr float kMillisecondsPerKernel = 60.0f;

struct Kernel {
  std::string name;
  std::function<void()> launch;
};

void Check(cudaError_t status, const std::string& what) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s: %s\n", what.c_str(), cudaGetErrorString(status));
  std::exit(1);
}

template <typename T>
T* Zeros(size_t count) {
  T* memory = nullptr;
  Check(cudaMalloc(&memory, count * sizeof(T)), "cudaMalloc");
  Check(cudaMemset(memory, 0, count * sizeof(T)), "cudaMemset");
  return memory;
}

float MillisecondsPerLaunch(const Kernel& kernel, int launches) {
  cudaEvent_t start, stop;
  Check(cudaEventCreate(&start), "cudaEventCreate");
  Check(cudaEventCreate(&stop), "cudaEventCreate");
  Check(cudaEventRecord(start), kernel.name);
  for (int i = 0; i < launches; ++i) kernel.launch();
  Check(cudaGetLastError(), kernel.name);
  Check(cudaEventRecord(stop), kernel.name);
  Check(cudaEventSynchronize(stop), kernel.name);
  float milliseconds = 0.0f;
  Check(cudaEventElapsedTime(&milliseconds, start, stop), kernel.name);
  Check(cudaEventDestroy(start), "cudaEventDestroy");
  Check(cudaEventDestroy(stop), "cudaEventDestroy");
  return milliseconds / launches;
}

float Measure(const Kernel& kernel) {
  const float cold = MillisecondsPerLaunch(kernel, 1);
  if (std::getenv("PLANTED_ONCE") != nullptr) return cold;
  const float launches = kMillisecondsPerKernel / MillisecondsPerLaunch(kernel, 3);
  return MillisecondsPerLaunch(kernel, static_cast<int>(std::clamp(launches, 3.0f, 2000.0f)));
}

std::vector<Kernel> Prepare() {
  float* in = Zeros<float>(kElements);
  float* out = Zeros<float>(kElements);
  unsigned* bins = Zeros<unsigned>(kBins);
  int* mixed = Zeros<int>(kCells);
  int* sorted = Zeros<int>(kCells);
  fill_uniform<<<kElements / 256, 256>>>(in);
  assign_materials<<<kCells / 256, 256>>>(mixed, 1);
  assign_materials<<<kCells / 256, 256>>>(sorted, 4096);
  Check(cudaDeviceSynchronize(), "preparing the inputs");

  int processors = 0;
  Check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0), "the device");

  const float* k = in + kElements / 2;
  const float* v = k + kElements / 4;
  const auto* in4 = reinterpret_cast<const float4*>(in);
  const auto* k4 = reinterpret_cast<const float4*>(k);
  auto* out4 = reinterpret_cast<float4*>(out);
  constexpr int kQuads = kElements / 4;
  constexpr int kSoftmaxBlocks = kElements / kSoftmaxColumns / 4;
  constexpr int kNormRows = kElements / kHidden;
  const dim3 plate(kSide / 16, kSide / 16);
  const dim3 images(kPixels / 32, kChannels / 32, kImages);
  const dim3 scores(kTokens / 32, kTokens / 32, kScoreHeads);
  const dim3 photo(kPhotoSide / 32, kPhotoSide / 8);
  const dim3 tiles(kGemmN / 128, kGemmM / 128);
  const dim3 slices(kFeatures / 256, 32);
  const dim3 query_tiles(kCrossHeads, kQueries / kCrossThreads);

  static_assert(kSide * kSide <= kElements);
  static_assert(kImages * kChannels * kPixels <= kElements);
  static_assert(kScoreHeads * kTokens * kTokens <= kElements);
  static_assert((kPhotoSide + kWindow) * kPhotoPitch <= kElements);
  static_assert(kGemmM * kGemmN <= kElements && kGemmM * kGemmK <= kElements / 2);
  static_assert(kCrossHeads * kCrossSize * kQueries <= kElements / 2);

#define KERNEL(name, grid, block, shared, ...)                 \
  Kernel {                                                     \
    #name, [=] { name<<<grid, block, shared>>>(__VA_ARGS__); } \
  }
  return {
      KERNEL(jacobi_step, plate, dim3(16, 16), 0, in, out, kSide),
      KERNEL(jacobi_step_v2, plate, dim3(16, 16), 0, in, out, kSide),
      KERNEL(nchw_to_nhwc, images, dim3(32, 4), 0, in, out, kChannels, kPixels),
      KERNEL(nchw_to_nhwc_v2, images, dim3(32, 4), 0, in, out, kChannels, kPixels),
      KERNEL(attention_scores, scores, dim3(32, 8), 0, in, k, out, kTokens),
      KERNEL(attention_scores_v2, scores, dim3(32, 8), 0, in, k, out, kTokens),
      KERNEL(calibration_histogram, processors * 4, 512, 0, in4, bins, kQuads),
      KERNEL(calibration_histogram_v2, processors * 4, 512, 0, in4, bins, kQuads),
      KERNEL(gradient_norm, kQuads / 256, 256, 0, in4, out, kQuads),
      KERNEL(gradient_norm_v2, processors * 8, 256, 0, in4, out, kQuads),
      KERNEL(bilateral_filter, photo, dim3(32, 8), 0, in, out, kPhotoPitch, 16.0f),
      KERNEL(bilateral_filter_v2, photo, dim3(32, 8), 0, in, out, kPhotoPitch, 16.0f),
      KERNEL(warp_softmax, kSoftmaxBlocks, 4 * kWarp, 0, in, out, kSoftmaxColumns),
      KERNEL(warp_softmax_v2, kSoftmaxBlocks, 4 * kWarp, 0, in, out),
      KERNEL(sgemm_tn, tiles, 256, 0, in4, k4, out4, kGemmM, kGemmN, kGemmK),
      KERNEL(sgemm_tn_v2, tiles, 256, 0, in4, k4, out4, kGemmM, kGemmN, kGemmK),
      KERNEL(rms_norm, kNormRows, kNormThreads, 0, in, out, kHidden),
      KERNEL(rms_norm_v2, kNormRows, kNormThreads, kHidden * sizeof(float), in, out, kHidden),
      KERNEL(bias_gradient, kFeatures / 256, 256, 0, in, out, kSamples, kFeatures),
      KERNEL(bias_gradient_v2, slices, 256, 0, in, out, kSamples, kFeatures),
      KERNEL(cross_attention, kCrossHeads, kCrossThreads, 0, in, k, v, out),
      KERNEL(cross_attention_v2, query_tiles, kCrossThreads, 0, in, k, v, out),
      KERNEL(reaction_step, kCells / 256, 256, 0, mixed, in, out, kSubsteps, 0.01f),
      KERNEL(reaction_step_v2, kCells / 256, 256, 0, sorted, in, out, kSubsteps, 0.01f),
  };
#undef KERNEL
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<Kernel> all = Prepare();
  std::vector<Kernel> chosen;
  for (int i = 1; i < argc; ++i) {
    const auto found = std::find_if(all.begin(), all.end(),
                                    [&](const Kernel& kernel) { return kernel.name == argv[i]; });
    if (found == all.end()) {
      std::fprintf(stderr, "no kernel is called %s\n", argv[i]);
      return 2;
    }
    chosen.push_back(*found);
  }
  std::string fields;
  for (const Kernel& kernel : chosen.empty() ? all : chosen) {
    if (!fields.empty()) fields += ", ";
    fields += '"' + kernel.name + "\": " + std::to_string(Measure(kernel));
  }
  std::printf("{%s}\n", fields.c_str());
  return 0;
}
