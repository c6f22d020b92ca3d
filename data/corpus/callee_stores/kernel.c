#include <ptxlab.h>

struct Counts { int c[8]; };

NOINLINE void clear(int *count) { *count = 0; }

NOINLINE int sum_without(struct Counts t, int index) {
  clear(&t.c[index]);
  int sum = 0;
  for (int k = 0; k < 8; k++) sum += t.c[k];
  return sum;
}

KERNEL void callee_stores(struct Counts t, const int *index, int *callee_saw, int *caller_saw, int n) {
  int i = global_id();
  if (i >= n) return;
  callee_saw[i] = sum_without(t, index[i]);
  caller_saw[i] = t.c[index[i]];
}
