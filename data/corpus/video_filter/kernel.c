#include <ptxlab.h>

struct Params { int taps[4][15]; int scale, shift, width, height; };

INLINE int mirror(int y, int size) { return y < 0 ? -y : y >= size ? 2 * size - 2 - y : y; }

/* Takes all 256 bytes by value, as the reported kernel's helper did. */
INLINE int filter_column(struct Params p, const uint8_t *frame, int x, int y) {
  int radius = 2 * p.scale + 1, sum = 1 << (p.shift - 1);
  for (int k = 0; k <= 2 * radius; k++)
    sum += p.taps[p.scale][k] * frame[mirror(y + k - radius, p.height) * p.width + x];
  return sum >> p.shift;
}

KERNEL void video_filter(struct Params p, const uint8_t *frame, uint16_t *out) {
  int x = global_id(), y = global_id_y();
  if (x < p.width && y < p.height) out[y * p.width + x] = filter_column(p, frame, x, y);
}
