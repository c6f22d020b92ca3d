#pragma once
#include <cuda_runtime.h>

// Queues the sorting of `count` keys on the device. The count is a power of two, and at least 256.
template <class Key> void sort_keys(Key *keys, unsigned count, cudaStream_t stream);
