#include <ptxlab.h>

struct Edges { float values[63]; int count; };

static int lower_bound(const float *values, int count, float x) {
  int low = 0, high = count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (values[middle] < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

KERNEL void bucketize(struct Edges edges, const float *x, int *buckets, int n) {
  int i = global_id();
  if (i < n) buckets[i] = lower_bound(edges.values, edges.count, x[i]);
}
