#include <ptxlab.h>

struct Rgb { unsigned char r, g, b; };

static unsigned char mix(int under, int over, int alpha) { return (under * (255 - alpha) + over * alpha + 127) / 255; }

NOINLINE struct Rgb blend(struct Rgb under, struct Rgb over, int alpha) {
  struct Rgb blended = {mix(under.r, over.r, alpha), mix(under.g, over.g, alpha), mix(under.b, over.b, alpha)};
  return blended;
}

KERNEL void tint(struct Rgb colour, const unsigned char *mask, struct Rgb *pixels, int n) {
  int i = global_id();
  if (i < n) pixels[i] = blend(pixels[i], colour, mask[i]);
}
