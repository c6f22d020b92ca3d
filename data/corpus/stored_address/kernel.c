#include <ptxlab.h>

struct Table { float c[64]; int n; };
struct Cursor { const struct Table *table; int position; };

NOINLINE float next(struct Cursor *cursor) { return cursor->table->c[cursor->position++]; }

/* Once the address is in memory, only `const` tells a compiler that nothing writes through it. */
KERNEL void stored_address(const struct Table t, const int *index, float *out, int n) {
  int i = global_id();
  if (i >= n) return;
  struct Cursor cursor = {&t, index[i]};
  float first = next(&cursor);
  out[i] = first + next(&cursor);
}
