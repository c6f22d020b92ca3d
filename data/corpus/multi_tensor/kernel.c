#include <ptxlab.h>

enum { MAX_TENSORS = 24, MAX_BLOCKS = 512 };
struct TensorList {
  float *weights[MAX_TENSORS];
  const float *gradients[MAX_TENSORS];
  int sizes[MAX_TENSORS];
  uint8_t block_tensor[MAX_BLOCKS];
  uint16_t block_chunk[MAX_BLOCKS];
};

/* One launch updates every tensor: the list tells each block which chunk is its own. */
KERNEL void sgd_step(struct TensorList list, int chunk, float rate) {
  int tensor = list.block_tensor[block_id()], start = list.block_chunk[block_id()] * chunk;
  int end = start + chunk < list.sizes[tensor] ? start + chunk : list.sizes[tensor];
  float *weights = list.weights[tensor];
  const float *gradients = list.gradients[tensor];
  for (int i = start + thread_id(); i < end; i += block_size()) weights[i] -= rate * gradients[i];
}
