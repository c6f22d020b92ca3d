#include <ptxlab.h>

struct Basis { float c[4][8]; }; /* the first half of each cosine; the second mirrors it */

INLINE void transform(const struct Basis *basis, float *v, int stride) {
  float sums[4], differences[4];
#pragma GCC unroll 4
  for (int k = 0; k < 4; k++) {
    sums[k] = v[k * stride] + v[(7 - k) * stride];
    differences[k] = v[k * stride] - v[(7 - k) * stride];
  }
#pragma GCC unroll 8
  for (int u = 0; u < 8; u++) {
    const float *h = u % 2 ? differences : sums;
    v[u * stride] = basis->c[0][u] * h[0] + basis->c[1][u] * h[1] + basis->c[2][u] * h[2] + basis->c[3][u] * h[3];
  }
}

/* Sample k of tile i is at k * n + i, so that a warp reads neighbours. */
KERNEL void dct(struct Basis basis, const float *restrict samples, float *restrict spectra, int n) {
  int i = global_id();
  if (i >= n) return;
  float tile[64];
#pragma GCC unroll 64
  for (int k = 0; k < 64; k++) tile[k] = samples[k * n + i];
#pragma GCC unroll 8
  for (int row = 0; row < 8; row++) transform(&basis, tile + 8 * row, 1);
#pragma GCC unroll 8
  for (int column = 0; column < 8; column++) transform(&basis, tile + column, 8);
#pragma GCC unroll 64
  for (int k = 0; k < 64; k++) spectra[k * n + i] = tile[k];
}
