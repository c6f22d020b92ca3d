#include <ptxlab.h>
KERNEL void convert(const unsigned __int128 *in, double *out, int n) {
  int i = global_id();
  if (i < n) out[i] = (double)in[i];
}
