#include <ptxlab.h>

enum { FRACTION = 12 }; /* bits after the point */

KERNEL void mandelbrot(const int *re, const int *im, int limit, int *counts, int n) {
  int i = global_id();
  if (i >= n) return;
  int x = 0, y = 0, count = 0;
  while (count < limit && x * x + y * y <= 4 << 2 * FRACTION) {
    int next = ((x * x - y * y) >> FRACTION) + re[i];
    y = (2 * x * y >> FRACTION) + im[i];
    x = next;
    count++;
  }
  counts[i] = count;
}
