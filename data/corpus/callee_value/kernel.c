#include <ptxlab.h>

struct Table { float c[64]; int n; };

NOINLINE float look_up(struct Table t, int index) { return t.c[index]; }

KERNEL void callee_value(struct Table t, const int *index, float *out, int n) {
  int i = global_id();
  if (i < n) out[i] = look_up(t, index[i]);
}
