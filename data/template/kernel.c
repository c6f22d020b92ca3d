/* Plain C, which every compiler gets as it is. Helper functions need no annotation. */
#include <ptxlab.h> /* KERNEL, NOINLINE, SHARED(type, name, count), global_id(), barrier(), ... */

struct Table {
  float values[16];
  float scale;
};

/* case.py gives the KERNEL its arguments by these names. */
KERNEL void scaled_lookup(struct Table table, const int *index, float *out, int n) {
  int i = global_id();
  if (i < n) out[i] = table.scale * table.values[index[i]];
}
