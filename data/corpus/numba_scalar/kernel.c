#include <ptxlab.h>

NOINLINE float mix_native(float a, float b, float t) { return a + (b - a) * t; }
float mix_c(float a, float b, float t);
int mix_status(float *result, float a, float b, float t);

INLINE float mix_numba(float a, float b, float t) {
  float result;
  return mix_status(&result, a, b, t) ? 0 : result;
}

KERNEL void blend(const float *a, const float *b, float t, float *out, int n) {
  int i = global_id();
  if (i < n) out[i] = PASTE(mix_, ABI)(a[i], b[i], t);
}
