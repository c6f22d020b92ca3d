#include <ptxlab.h>

enum { Q = 9 };
struct Lattice { float weights[Q]; int cx[Q], cy[Q]; float omega; int nx, ny; };

INLINE int wrap(int x, int size) { return x < 0 ? x + size : x >= size ? x - size : x; }

KERNEL void stream_collide(struct Lattice l, const float *restrict before, float *restrict after) {
  int x = global_id(), y = global_id_y();
  if (x >= l.nx || y >= l.ny) return;
  float f[Q], density = 0, ux = 0, uy = 0;
  for (int q = 0; q < Q; q++) {
    f[q] = before[(q * l.ny + wrap(y - l.cy[q], l.ny)) * l.nx + wrap(x - l.cx[q], l.nx)];
    density += f[q];
    ux += l.cx[q] * f[q];
    uy += l.cy[q] * f[q];
  }
  ux /= density;
  uy /= density;
  for (int q = 0; q < Q; q++) {
    float along = l.cx[q] * ux + l.cy[q] * uy;
    float equilibrium = l.weights[q] * density * (1 + 3 * along + 4.5f * along * along - 1.5f * (ux * ux + uy * uy));
    after[(q * l.ny + y) * l.nx + x] = f[q] + l.omega * (equilibrium - f[q]);
  }
}
