// In the style of PolyBench/GPU: sizes and the element type are macros, and main checks the result.
#include <cuda.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#define N 24
#define DIM_THREAD_BLOCK_X 8
typedef float DATA_TYPE;
#define _PB_N n

double rtclock() {
  struct timeval now;
  gettimeofday(&now, NULL);
  return now.tv_sec + now.tv_usec * 1.0e-6;
}

__global__ void gemm_kernel(int n, DATA_TYPE alpha, DATA_TYPE beta, DATA_TYPE *a, DATA_TYPE *b, DATA_TYPE *c) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if ((i < _PB_N) && (j < _PB_N)) {
    c[i * N + j] *= beta;
    for (int k = 0; k < _PB_N; k++) c[i * N + j] += alpha * a[i * N + k] * b[k * N + j];
  }
}

__global__ void deviation_kernel(int n, DATA_TYPE *mean, DATA_TYPE *std, DATA_TYPE *data) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j < _PB_N) {
    std[j] = 0.0;
    for (int i = 0; i < _PB_N; i++) std[j] += pow(data[i * N + j] - mean[j], 2);
    std[j] = sqrt(std[j] / N);
  }
}

__global__ void jacobi_kernel(int n, DATA_TYPE from[N][N], DATA_TYPE to[N][N]) {
  int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= 1 && i < n - 1 && j >= 1 && j < n - 1)
    to[i][j] = 0.2f * (from[i][j] + from[i][j - 1] + from[i][j + 1] + from[i + 1][j] + from[i - 1][j]);
}

void gemmCuda(DATA_TYPE *host) {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  DATA_TYPE *c;
  cudaMalloc((void **)&c, sizeof(DATA_TYPE) * N * N);
  dim3 block(DIM_THREAD_BLOCK_X, DIM_THREAD_BLOCK_X);
  dim3 grid((size_t)ceil((float)N / block.x), (size_t)ceil((float)N / block.y));
  double start = rtclock();
  gemm_kernel<<<grid, block>>>(N, 2, 3, c, c, c);
  cudaThreadSynchronize();
  fprintf(stdout, "%s: %0.6lfs\n", properties.name, rtclock() - start);
  cudaMemcpy(host, c, sizeof(DATA_TYPE) * N * N, cudaMemcpyDeviceToHost);
}
