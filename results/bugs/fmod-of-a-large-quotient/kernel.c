#include <ptxlab.h>
KERNEL void wrap(const float *x, float y, float *out, int n) {
  if (0 < n) out[0] = __builtin_fmodf(x[0], y);
}
