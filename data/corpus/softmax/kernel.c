#include <ptxlab.h>

/* One warp is one row. */
KERNEL void softmax(const float *restrict logits, float *restrict out, int rows, int columns) {
  int row = global_id() / 32, lane = lane_id();
  if (row >= rows) return;
  const float *x = logits + row * columns;
  float top = -INFINITY, sum = 0;
  for (int k = lane; k < columns; k += 32) top = fmaxf(top, x[k]);
  for (int mask = 16; mask > 0; mask /= 2) top = fmaxf(top, shuffle_xor_float(top, mask));
  for (int k = lane; k < columns; k += 32) sum += expf(x[k] - top);
  for (int mask = 16; mask > 0; mask /= 2) sum += shuffle_xor_float(sum, mask);
  for (int k = lane; k < columns; k += 32) out[row * columns + k] = expf(x[k] - top) / sum;
}
