#include <ptxlab.h>
struct Table { float c[64]; int n; };
KERNEL void modified(struct Table t, int *index, float *out, int n) {
  int i = global_id();
  if (i >= n) return;
  t.c[index[i]] += 1.0f;
  out[i] = t.c[63];
}
