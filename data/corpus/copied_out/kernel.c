#include <ptxlab.h>

struct Table { float c[64]; int n; };

KERNEL void copied_out(struct Table t, struct Table *out, int n) {
  int i = global_id();
  if (i < n) out[i] = t;
}
