#include <ptxlab.h>

enum { TILE = 16 };
struct Matrix { float *data; int rows, columns; };

INLINE float at(struct Matrix m, int row, int column) {
  return row < m.rows && column < m.columns ? m.data[row * m.columns + column] : 0;
}

KERNEL void matmul(struct Matrix a, struct Matrix b, struct Matrix c) {
  SHARED(float, tile_a, TILE * TILE);
  SHARED(float, tile_b, TILE * TILE);
  int x = thread_id(), y = thread_id_y(), column = global_id(), row = global_id_y();
  float sum = 0;
  for (int start = 0; start < a.columns; start += TILE) {
    tile_a[y * TILE + x] = at(a, row, start + x);
    tile_b[y * TILE + x] = at(b, start + y, column);
    barrier();
    for (int k = 0; k < TILE; k++) sum += tile_a[y * TILE + k] * tile_b[k * TILE + x];
    barrier();
  }
  if (row < c.rows && column < c.columns) c.data[row * c.columns + column] = sum;
}
