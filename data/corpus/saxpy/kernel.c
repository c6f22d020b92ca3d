#include <ptxlab.h>

KERNEL void saxpy(float a, const float *x, float *y, int n) {
  int i = global_id();
  if (i < n) y[i] = a * x[i] + y[i];
}
