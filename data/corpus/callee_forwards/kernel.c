#include <ptxlab.h>

struct Table { float c[8]; };

NOINLINE float look_up(const struct Table *t, int index) { return t->c[index]; }

/* `&t` is the address of a function's parameter, which cvta.param cannot give. */
NOINLINE float mirrored(struct Table t, int index) { return look_up(&t, index) + 2 * look_up(&t, 7 - index); }

KERNEL void callee_forwards(struct Table t, const int *index, float *out, int n) {
  int i = global_id();
  if (i < n) out[i] = mirrored(t, index[i]);
}
