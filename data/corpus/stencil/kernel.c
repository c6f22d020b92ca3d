#include <ptxlab.h>

struct Stencil { float weights[9]; int radius, nx, ny, nz; };

INLINE bool inside(int x, int size, int radius) { return x >= radius && x < size - radius; }

KERNEL void stencil(struct Stencil s, const float *restrict in, float *restrict out) {
  int x = global_id(), y = global_id_y(), z = global_id_z();
  if (x >= s.nx || y >= s.ny || z >= s.nz) return;
  int row = s.nx, plane = s.nx * s.ny, at = z * plane + y * row + x;
  float value = in[at];
  if (inside(x, s.nx, s.radius) && inside(y, s.ny, s.radius) && inside(z, s.nz, s.radius)) {
    value *= s.weights[0];
    for (int r = 1; r <= s.radius; r++)
      value += s.weights[r] * (in[at - r] + in[at + r] + in[at - r * row] + in[at + r * row] +
                               in[at - r * plane] + in[at + r * plane]);
  }
  out[at] = value;
}
