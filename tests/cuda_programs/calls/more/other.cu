// A kernel and a variable with the same names as main.cu's.
#include "factor.h"

static __constant__ int factor = FACTOR;
static __global__ void scale(int *values) { values[threadIdx.x] *= factor; }

int other_file(int *device)
{
    int value;
    scale<<<1, 1>>>(device);
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}
