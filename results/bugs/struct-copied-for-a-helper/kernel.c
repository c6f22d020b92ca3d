#include <ptxlab.h>
struct Params { int taps[4][15]; int scale, shift, width, height; };
INLINE int filter_column(struct Params p, const uint8_t *frame, int x, int y) {
  int radius = p.scale, sum = 0;
  for (int k = 0; k <= radius; k++) sum += p.taps[p.scale][k] * frame[p.width];
  return sum >> p.shift;
}
KERNEL void video_filter(struct Params p, uint8_t *frame, uint16_t *out) {
  int x = global_id(), y = global_id_y();
  if (x < p.width && y < p.height) out[y * p.width + x] = filter_column(p, frame, x, y);
}
