#include <ptxlab.h>

struct Csr { const int *starts, *columns; const float *values; int rows; };

KERNEL void spmv(struct Csr a, const float *restrict x, float *restrict y) {
  int row = global_id();
  if (row >= a.rows) return;
  float sum = 0;
  for (int k = a.starts[row]; k < a.starts[row + 1]; k++) sum += a.values[k] * x[a.columns[k]];
  y[row] = sum;
}
