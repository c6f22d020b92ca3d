#include <ptxlab.h>

INLINE int warp_scan(int value) {
  for (int distance = 1; distance < 32; distance *= 2) {
    int before = shuffle_up(value, distance);
    if (lane_id() >= distance) value += before;
  }
  return value;
}

KERNEL void scan(const int *x, int *sums, int *block_totals, int n) {
  SHARED(int, warp_totals, 32);
  int i = global_id(), lane = lane_id(), warp = thread_id() / 32;
  int value = warp_scan(i < n ? x[i] : 0);
  if (lane == 31) warp_totals[warp] = value;
  barrier();
  if (warp == 0) warp_totals[lane] = warp_scan(lane < block_size() / 32 ? warp_totals[lane] : 0);
  barrier();
  if (warp > 0) value += warp_totals[warp - 1];
  if (i < n) sums[i] = value;
  if (thread_id() == block_size() - 1) block_totals[block_id()] = value;
}
