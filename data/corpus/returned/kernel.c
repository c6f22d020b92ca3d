#include <ptxlab.h>

struct Table { float c[64]; int n; };
struct Window { float c[4]; int start; };

NOINLINE struct Window window_at(const struct Table *t, int start) {
  struct Window w;
  for (int k = 0; k < 4; k++) w.c[k] = t->c[start + k];
  w.start = start;
  return w;
}

KERNEL void returned(struct Table t, const int *index, float *out, int n) {
  int i = global_id();
  if (i >= n) return;
  struct Window w = window_at(&t, index[i]);
  out[i] = w.c[0] * w.c[1] + w.c[2] * w.c[3] + w.start;
}
