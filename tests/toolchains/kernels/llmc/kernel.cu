// In the style of llm.c: packed accesses, warp reductions, cooperative groups and bfloat16.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <float.h>
#include <stdio.h>
#include <type_traits>

namespace cg = cooperative_groups;
typedef __nv_bfloat16 floatX;
#define GELU_SCALING_FACTOR sqrtf(2.0f / M_PI)

template <class T> __host__ __device__ T ceil_div(T dividend, T divisor) { return (dividend + divisor - 1) / divisor; }

void cuda_check(cudaError_t error, const char *file, int line) {
  if (error != cudaSuccess) printf("%s:%d: %s\n", file, line, cudaGetErrorString(error)), exit(EXIT_FAILURE);
}

template <class Element> struct alignas(16) Pack {
  static constexpr const size_t size = sizeof(int4) / sizeof(Element);
  Element payload[size];
  Pack() = default;
  __device__ explicit Pack(int4 bits) {
    static_assert(sizeof(bits) == sizeof(payload), "a pack is 16 bytes");
    memcpy(&payload, &bits, sizeof(bits));
  }
  __device__ Element &operator[](int index) { return payload[index]; }
  __device__ int4 bits() const {
    int4 all;
    memcpy(&all, &payload, sizeof(all));
    return all;
  }
};
template <class E> __device__ Pack<E> load_streaming(const E *address) {
  return Pack<E>{__ldcs(reinterpret_cast<const int4 *>(address))};
}
template <class E> __device__ void store(E *target, Pack<E> value) { *reinterpret_cast<int4 *>(target) = value.bits(); }

__global__ void gelu_forward(floatX *out, const floatX *inp) {
  int i = (blockIdx.x * blockDim.x + threadIdx.x) * Pack<floatX>::size;
  Pack<floatX> result, packed = load_streaming(inp + i);
  for (int k = 0; k < packed.size; ++k) {
    float x = (float)packed[k];
    result[k] = (floatX)(0.5f * x * (1.0f + tanhf(GELU_SCALING_FACTOR * (x + 0.044715f * x * x * x))));
  }
  store(out + i, result);
}

__device__ inline float warp_max(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value = fmaxf(value, __shfl_xor_sync(0xFFFFFFFF, value, offset));
  return value;
}

__global__ void __launch_bounds__(1024, 2) softmax_forward(float *out, const float *inp, int C) {
  extern __shared__ float shared[];
  const float *x = inp + blockIdx.x * C;
  float most = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < C; i += blockDim.x) most = fmaxf(most, x[i]);
  most = warp_max(most);
  if (threadIdx.x % warpSize == 0) shared[threadIdx.x / warpSize] = most;
  __syncthreads();
  for (int w = 0; w < ceil_div<int>(blockDim.x, 32); w++) most = max(most, shared[w]);
  for (int i = 0; i < C; i++) sum += __expf(x[i] - most);
  for (int i = threadIdx.x; i < C; i += blockDim.x) __stcs(out + blockIdx.x * C + i, expf(x[i] - most) / sum);
}

__global__ void layernorm_forward(float *__restrict__ out, const float *__restrict__ inp, int N, int C) {
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
  if (row >= N) return;
  const float *x = inp + row * C;
  float sum = 0.0f, squares = 0.0f;
  for (int i = warp.thread_rank(); i < C; i += warp.size()) sum += x[i];
  float mean = cg::reduce(warp, sum, cg::plus<float>{}) / C;
  for (int i = warp.thread_rank(); i < C; i += warp.size()) squares += (x[i] - mean) * (x[i] - mean);
  float scale = rsqrtf(cg::reduce(warp, squares, cg::plus<float>{}) / C + 1e-5f);
  for (int i = warp.thread_rank(); i < C; i += warp.size()) out[row * C + i] = scale * (__ldg(x + i) - mean);
}

__device__ inline float4 operator+(const float4 &a, const float4 &b) {
  return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}

template <typename T> __global__ void residual(T *out, const T *a, const T *b, float *norm) {
  auto i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = a[i] + b[i];
  if constexpr (std::is_same_v<T, float4>) atomicAdd(norm, out[i].w);
}

void forward(float4 *x, float *norm, cudaStream_t stream) {
  residual<<<ceil_div(100, 32), 32, 0, stream>>>(x, x, x, norm);
  cuda_check(cudaGetLastError(), __FILE__, __LINE__);
}
