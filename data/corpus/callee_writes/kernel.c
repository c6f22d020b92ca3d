#include <ptxlab.h>

struct Table { float c[64]; int n; };

NOINLINE void bump(struct Table *t, int index) { t->c[index] += 1.0f; }

KERNEL void callee_writes(struct Table t, const int *index, float *out, int n) {
  int i = global_id();
  if (i >= n) return;
  bump(&t, index[i]);
  out[i] = t.c[i & 63];
}
