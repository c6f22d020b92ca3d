#include <ptxlab.h>

struct Line { float slope, offset; };
struct Channel { struct Line pieces[8]; float gain; };
struct Calibration { struct Channel channels[4]; };

KERNEL void nested(struct Calibration c, int channel, const float *x, float *out, int n) {
  int i = global_id();
  if (i >= n) return;
  const struct Line *line = &c.channels[channel].pieces[(int)(x[i] * 8)];
  out[i] = c.channels[channel].gain * (line->slope * x[i] + line->offset);
}
