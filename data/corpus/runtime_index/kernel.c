#include <ptxlab.h>

struct Table { float c[64]; int n; };

KERNEL void runtime_index(struct Table t, const int *index, float *out, int n) {
  int i = global_id();
  if (i < n) out[i] = t.c[index[i]];
}
