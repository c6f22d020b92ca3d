#include <ptxlab.h>

struct Table { float c[64]; int n; };

KERNEL void choose(struct Table even, struct Table odd, const int *key, float *out, int n) {
  int i = global_id();
  if (i >= n) return;
  const struct Table *t = key[i] & 1 ? &odd : &even;
  out[i] = t->c[key[i] >> 1];
}
