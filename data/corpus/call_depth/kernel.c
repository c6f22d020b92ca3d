#include <ptxlab.h>

/* Each level keeps `x` alive across its call, so none is a tail call. */
NOINLINE uint32_t level0(uint32_t x) { return x * x + 1; }
NOINLINE uint32_t level1(uint32_t x) { return level0(x * 3 + 1) ^ x; }
NOINLINE uint32_t level2(uint32_t x) { return level1(x * 5 + 2) ^ x; }
NOINLINE uint32_t level3(uint32_t x) { return level2(x * 7 + 3) ^ x; }
NOINLINE uint32_t level4(uint32_t x) { return level3(x * 9 + 4) ^ x; }
NOINLINE uint32_t level5(uint32_t x) { return level4(x * 11 + 5) ^ x; }
NOINLINE uint32_t level6(uint32_t x) { return level5(x * 13 + 6) ^ x; }
NOINLINE uint32_t level7(uint32_t x) { return level6(x * 15 + 7) ^ x; }

KERNEL void call_depth(const uint32_t *x, uint32_t *out, int n) {
  int i = global_id();
  if (i < n) out[i] = level7(x[i]);
}
