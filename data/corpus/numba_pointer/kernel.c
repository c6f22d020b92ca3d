#include <ptxlab.h>

NOINLINE float peak_native(const float *values, int count) {
  float best = values[0];
  for (int k = 1; k < count; k++)
    if (values[k] > best) best = values[k];
  return best;
}
float peak_c(const float *values, int count);
int peak_status(float *result, const float *values, int count);

INLINE float peak_numba(const float *values, int count) {
  float result;
  return peak_status(&result, values, count) ? 0 : result;
}

KERNEL void window_max(const float *in, int width, float *out, int n) {
  int i = global_id();
  if (i < n) out[i] = PASTE(peak_, ABI)(in + i, width);
}
