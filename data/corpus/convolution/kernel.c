#include <ptxlab.h>

struct Filter { float weights[7][7]; int radius; };

INLINE int clamp(int x, int size) { return x < 0 ? 0 : x >= size ? size - 1 : x; }

KERNEL void convolve(struct Filter f, const float *restrict image, float *restrict out, int width, int height) {
  int x = global_id(), y = global_id_y();
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int dy = -f.radius; dy <= f.radius; dy++)
    for (int dx = -f.radius; dx <= f.radius; dx++)
      sum += f.weights[dy + f.radius][dx + f.radius] * image[clamp(y + dy, height) * width + clamp(x + dx, width)];
  out[y * width + x] = sum;
}
