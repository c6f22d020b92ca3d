#include <ptxlab.h>

enum { COUNT = BYTES / sizeof(float) };
struct Table { float c[COUNT]; };

KERNEL void size_per_thread(struct Table t, const double *x, double *out, int n) {
  int i = global_id();
  if (i < n) out[i] = x[i] * t.c[(unsigned)i % COUNT];
}
