// In the style of llama.cpp's ggml-cuda: static template kernels that only their launches instantiate.
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <algorithm>
#include <cfloat>
#include <cstdint>
#include <memory>
#include <string>

#define WARP_SIZE 32
#define QK 32

enum tensor_type { TYPE_F32, TYPE_F16, TYPE_Q8 };
typedef struct { half d; int8_t qs[QK]; } block_q8;
static_assert(sizeof(block_q8) == sizeof(half) + QK, "wrong block size");

struct backend_context {
  std::string name;
  cudaStream_t streams[2] = {nullptr};
  explicit backend_context(int device) : name("CUDA" + std::to_string(device)) {}
  cudaStream_t stream() { return streams[0]; }
};

struct rope_dims {
  float v[2];
  std::string describe() const { return std::to_string(v[0]); }
};

template <int width = WARP_SIZE> static __device__ __forceinline__ float warp_reduce_sum(float x) {
#pragma unroll
  for (int offset = width / 2; offset > 0; offset >>= 1) x += __shfl_xor_sync(0xffffffff, x, offset, width);
  return x;
}

static __device__ __forceinline__ float op_silu(float x) { return x / (1.0f + expf(-x)); }

template <float (*op)(float), typename T> static __global__ void unary(const T *x, T *dst, const int k) {
  const int i = blockDim.x * blockIdx.x + threadIdx.x;
  if (i >= k) return;
  dst[i] = (T)op((float)x[i]);
}

template <int block_size>
__launch_bounds__(block_size > 32 ? block_size : 32, 1)
static __global__ void rms_norm(const float *x, float *dst, const int ncols, const float eps) {
  const int64_t row = blockIdx.x;
  float sum = 0.0f;
  for (int col = threadIdx.x; col < ncols; col += block_size) sum += x[row * ncols + col] * x[row * ncols + col];
  sum = warp_reduce_sum(sum);
  if constexpr (block_size > WARP_SIZE) {
    __shared__ float sums[block_size / WARP_SIZE];
    if (threadIdx.x % WARP_SIZE == 0) sums[threadIdx.x / WARP_SIZE] = sum;
    __syncthreads();
    sum = warp_reduce_sum<block_size / WARP_SIZE>(sums[threadIdx.x % (block_size / WARP_SIZE)]);
  }
  const float scale = rsqrtf(sum / ncols + eps);
  for (int col = threadIdx.x; col < ncols; col += block_size) dst[row * ncols + col] = scale * x[row * ncols + col];
}

static constexpr __host__ __device__ int words_of(tensor_type type) { return type == TYPE_Q8 ? QK / 4 : 1; }

template <tensor_type type> static __global__ void dot_q8(const void *__restrict__ vx, const int *y, float *dst) {
  const block_q8 *x = (const block_q8 *)vx + threadIdx.x;
  int sum = 0;
#pragma unroll 8
  for (int i = 0; i < words_of(type); ++i) {
    const uint16_t *pair = (const uint16_t *)x->qs + 2 * i;
#if __CUDA_ARCH__ >= 610
    sum = __dp4a(pair[0] | pair[1] << 16, y[i], sum);
#endif
  }
  dst[threadIdx.x] = __half2float(x->d) * sum;
}

template <bool forward> static __global__ void rope(const half2 *x, half2 *dst, const rope_dims dims, const half gain) {
  const float theta = threadIdx.x * powf(dims.v[0], dims.v[threadIdx.x & 1]);
  const float c = cosf(theta), s = forward ? sinf(theta) : -sinf(theta);
  const float2 v = __half22float2(x[threadIdx.x]);
  dst[threadIdx.x] = make_half2(v.x * c - v.y * s, v.x * s + v.y * c) * __half2half2(gain);
}

template <float (*op)(float), typename T> static void unary_cuda(const T *x, T *dst, int k, cudaStream_t stream) {
  unary<op><<<(k + 255) / 256, 256, 0, stream>>>(x, dst, k);
}

void compute(backend_context &ctx, void *src, void *dst, int ncols) {
  unary_cuda<op_silu>((const half *)src, (half *)dst, std::max(ncols, 1), ctx.stream());
  if (ncols < 1024) rms_norm<WARP_SIZE><<<1, dim3(WARP_SIZE, 1, 1), 0, ctx.stream()>>>((float *)src, (float *)dst, ncols, FLT_EPSILON);
  else rms_norm<128><<<1, 128, 0, ctx.stream()>>>((float *)src, (float *)dst, ncols, FLT_EPSILON);
  dot_q8<TYPE_Q8><<<1, 32>>>(src, (int *)src, (float *)dst);
  rope<true><<<1, 32>>>((half2 *)src, (half2 *)dst, {{2, 1}}, 1.0f);
}
