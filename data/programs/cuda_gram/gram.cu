/* G = (A - mean)^T (A - mean), on the GPU and then on the CPU. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench.h"
#include "gram.cuh"

__global__ void mean_kernel(int rows, int columns, DATA_TYPE *a, DATA_TYPE *mean)
{
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j < columns) {
        mean[j] = 0;
        for (int i = 0; i < rows; i++)
            mean[j] += a[i * columns + j];
        mean[j] /= (DATA_TYPE)rows;
    }
}

__global__ void centre_kernel(int rows, int columns, DATA_TYPE *a, DATA_TYPE *mean)
{
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < rows && j < columns)
        a[i * columns + j] -= mean[j];
}

__global__ void gram_kernel(int rows, int columns, DATA_TYPE *a, DATA_TYPE *g)
{
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < columns && j < columns) {
        g[i * columns + j] = 0;
        for (int k = 0; k < rows; k++)
            g[i * columns + j] += a[k * columns + i] * a[k * columns + j];
    }
}

void on_gpu(int rows, int columns, DATA_TYPE *a, DATA_TYPE *g)
{
    DATA_TYPE *a_gpu, *mean_gpu, *g_gpu;
    cudaMalloc((void **)&a_gpu, sizeof(DATA_TYPE) * rows * columns);
    cudaMalloc((void **)&mean_gpu, sizeof(DATA_TYPE) * columns);
    cudaMalloc((void **)&g_gpu, sizeof(DATA_TYPE) * columns * columns);
    cudaMemcpy(a_gpu, a, sizeof(DATA_TYPE) * rows * columns, cudaMemcpyHostToDevice);

    dim3 line(LINE_BLOCK_X, 1), tile(TILE_BLOCK_X, TILE_BLOCK_Y);
    dim3 lines((size_t)ceil((float)columns / (float)line.x), 1);
    dim3 data_tiles((size_t)ceil((float)columns / (float)tile.x), (size_t)ceil((float)rows / (float)tile.y));
    dim3 gram_tiles(data_tiles.x, (size_t)ceil((float)columns / (float)tile.y));

    bench_start();
    mean_kernel<<<lines, line>>>(rows, columns, a_gpu, mean_gpu);
    cudaThreadSynchronize();
    centre_kernel<<<data_tiles, tile>>>(rows, columns, a_gpu, mean_gpu);
    cudaThreadSynchronize();
    gram_kernel<<<gram_tiles, tile>>>(rows, columns, a_gpu, g_gpu);
    cudaThreadSynchronize();
    bench_report("The GPU");

    cudaMemcpy(g, g_gpu, sizeof(DATA_TYPE) * columns * columns, cudaMemcpyDeviceToHost);
    cudaFree(a_gpu);
    cudaFree(mean_gpu);
    cudaFree(g_gpu);
}

/* Every so many rows of the result, since the CPU is slow. */
int mismatches(int rows, int columns, DATA_TYPE *a, DATA_TYPE *g)
{
    int count = 0;
    bench_start();
    for (int j = 0; j < columns; j++) {
        double mean = 0;
        for (int i = 0; i < rows; i++)
            mean += a[i * columns + j];
        for (int i = 0; i < rows; i++)
            a[i * columns + j] -= mean / rows;
    }
    for (int i = 0; i < columns; i += 1 + columns / 32)
        for (int j = 0; j < columns; j++) {
            double sum = 0;
            for (int k = 0; k < rows; k++)
                sum += a[k * columns + i] * a[k * columns + j];
            count += bench_error(sum, g[i * columns + j]) > ALLOWED_ERROR;
        }
    bench_report("The CPU");
    return count;
}

int main(int argc, char **argv)
{
    int rows = argc > 1 ? atoi(argv[1]) : 64, columns = argc > 2 ? atoi(argv[2]) : 32;
    DATA_TYPE *a = (DATA_TYPE *)bench_array((size_t)rows * columns, sizeof(DATA_TYPE));
    DATA_TYPE *g = (DATA_TYPE *)bench_array((size_t)columns * columns, sizeof(DATA_TYPE));
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            a[i * columns + j] = (DATA_TYPE)((i + 1) * (j + 8) + i * j % 7) / (rows + columns);

    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    printf("using device 0, %s\n", properties.name);
    cudaSetDevice(0);

    on_gpu(rows, columns, a, g);
    printf("Results more than %4.2f per cent from the CPU's: %d\n", ALLOWED_ERROR, mismatches(rows, columns, a, g));
    free(a);
    free(g);
    return 0;
}

#include "bench.c"
