#include <ptxlab.h>

INLINE float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += shuffle_down_float(value, distance);
  return value;
}

KERNEL void sum(const float *x, float *total, int n) {
  SHARED(float, partial, 32);
  float value = 0;
  for (int i = global_id(); i < n; i += global_size()) value += x[i];
  value = warp_sum(value);
  int lane = lane_id(), warp = thread_id() / 32;
  if (lane == 0) partial[warp] = value;
  barrier();
  if (warp == 0) {
    value = warp_sum(lane < block_size() / 32 ? partial[lane] : 0);
    if (lane == 0) atomic_add_float(total, value);
  }
}
