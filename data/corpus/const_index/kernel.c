#include <ptxlab.h>

struct Table { float c[64]; int n; };

KERNEL void const_index(struct Table t, const float *x, float *out, int n) {
  int i = global_id();
  if (i < n) out[i] = t.c[3] * x[i] + t.c[60];
}
