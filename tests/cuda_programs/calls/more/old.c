/* C as it was written before prototypes were required. */
#include <cuda_runtime.h>

count_devices()
{
    int count;
    cudaGetDeviceCount(&count);
    return undeclared(count);
}

undeclared(count) { return count; }
