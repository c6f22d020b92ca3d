#include <ptxlab.h>

struct Pair { double weight; int count; };

NOINLINE double advance(struct Pair p, double x) {
  p.weight += x;
  p.count++;
  return p.weight * p.count;
}

/* The second call must not see what the first did to its copy. */
KERNEL void pair_twice(struct Pair p, const double *x, double *out, int n) {
  int i = global_id();
  if (i < n) out[i] = advance(p, x[i]) + advance(p, 2 * x[i]);
}
