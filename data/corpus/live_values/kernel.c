#include <ptxlab.h>

enum { LIVE = 96 };

/* The count of rounds is unknown, so all the values are alive around the outer loop. */
KERNEL void live_values(const uint32_t *seed, int rounds, uint32_t *out, int n) {
  int i = global_id();
  if (i >= n) return;
  uint32_t v[LIVE], factor = seed[i] | 1, mixed = 0;
#pragma GCC unroll 96
  for (int k = 0; k < LIVE; k++) v[k] = seed[i] ^ k;
  for (int r = 0; r < rounds; r++) {
#pragma GCC unroll 96
    for (int k = 0; k < LIVE; k++) v[k] = v[k] * factor + v[(k + 1) % LIVE];
  }
#pragma GCC unroll 96
  for (int k = 0; k < LIVE; k++) mixed = mixed * 31 + v[k];
  out[i] = mixed;
}
