#include <ptxlab.h>

enum { BINS = 256 };

KERNEL void histogram(const uint8_t *pixels, int *bins, int n) {
  SHARED(int, counts, BINS);
  for (int bin = thread_id(); bin < BINS; bin += block_size()) counts[bin] = 0;
  barrier();
  for (int i = global_id(); i < n; i += global_size()) atomic_add(&counts[pixels[i]], 1);
  barrier();
  for (int bin = thread_id(); bin < BINS; bin += block_size())
    if (counts[bin]) atomic_add(&bins[bin], counts[bin]);
}
