#include "sort.h"

namespace {

constexpr unsigned THREADS = 128, CHUNK = 2 * THREADS;

// Each thread has one pair, whose keys lie `distance` apart.
__device__ unsigned lower_of(unsigned thread, unsigned distance)
{
    return 2 * thread - (thread & (distance - 1));
}

template <class Key> __device__ void order(Key &low, Key &high, bool is_rising)
{
    Key first = low, second = high;
    if ((first > second) == is_rising)
        low = second, high = first;
}

template <class Key> __global__ void merge_far(Key *keys, unsigned run, unsigned distance)
{
    unsigned low = lower_of(blockIdx.x * blockDim.x + threadIdx.x, distance);
    order(keys[low], keys[low + distance], (low & run) == 0);
}

// All the steps that stay within a chunk, for the runs from `first_run` to `last_run`.
template <class Key> __global__ void merge_near(Key *keys, unsigned first_run, unsigned last_run)
{
    extern __shared__ __align__(8) unsigned char bytes[];
    Key *chunk = reinterpret_cast<Key *>(bytes);
    unsigned start = blockIdx.x * CHUNK;
    for (unsigned index = threadIdx.x; index < CHUNK; index += THREADS)
        chunk[index] = keys[start + index];
    for (unsigned run = first_run; run <= last_run; run *= 2)
        for (unsigned distance = min(run, CHUNK) / 2; distance > 0; distance /= 2) {
            __syncthreads();
            unsigned low = lower_of(threadIdx.x, distance);
            order(chunk[low], chunk[low + distance], ((start + low) & run) == 0);
        }
    __syncthreads();
    for (unsigned index = threadIdx.x; index < CHUNK; index += THREADS)
        keys[start + index] = chunk[index];
}

}  // namespace

template <class Key> void sort_keys(Key *keys, unsigned count, cudaStream_t stream)
{
    unsigned blocks = count / CHUNK, shared = CHUNK * sizeof(Key);
    merge_near<<<blocks, THREADS, shared, stream>>>(keys, 2, CHUNK);
    for (unsigned run = 2 * CHUNK; run <= count; run *= 2) {
        for (unsigned distance = run / 2; distance >= CHUNK; distance /= 2)
            merge_far<<<blocks, THREADS, 0, stream>>>(keys, run, distance);
        merge_near<<<blocks, THREADS, shared, stream>>>(keys, run, run);
    }
}

template void sort_keys(int *, unsigned, cudaStream_t);
template void sort_keys(double *, unsigned, cudaStream_t);
