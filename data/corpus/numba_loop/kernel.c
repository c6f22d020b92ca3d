#include <ptxlab.h>

NOINLINE unsigned step_native(unsigned state) { return state * 1664525u + 1013904223u; }
unsigned step_c(unsigned state);
int step_status(unsigned *result, unsigned state);

INLINE unsigned step_numba(unsigned state) {
  unsigned result;
  return step_status(&result, state) ? 0 : result;
}

KERNEL void advance(const unsigned *seeds, int steps, unsigned *out, int n) {
  int i = global_id();
  if (i < n) {
    unsigned state = seeds[i];
    for (int k = 0; k < steps; k++) state = PASTE(step_, ABI)(state);
    out[i] = state;
  }
}
