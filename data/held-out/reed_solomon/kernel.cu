#include <cstdint>

constexpr int LENGTH = 16, CHECKS = 4, ERRORS = CHECKS / 2;

// GF(256), by logarithms. The powers are there twice, so that a sum of logarithms needs no reduction.
struct Galois {
  uint8_t power[512], logarithm[256];

  __device__ uint8_t times(uint8_t a, uint8_t b) const { return a && b ? power[logarithm[a] + logarithm[b]] : 0; }
  __device__ uint8_t over(uint8_t a, uint8_t b) const { return a ? power[logarithm[a] + 255 - logarithm[b]] : 0; }

  __device__ uint8_t evaluate(const uint8_t *polynomial, int terms, uint8_t x) const {
    uint8_t sum = 0;
    while (terms--) sum = times(sum, x) ^ polynomial[terms];
    return sum;
  }
};

struct alignas(16) Word {
  uint8_t symbol[LENGTH];
};

// Berlekamp and Massey's shortest recurrence. Returns the number of errors.
__device__ int find_locator(const Galois &gf, const uint8_t *syndrome, uint8_t *locator) {
  uint8_t earlier[CHECKS + 1] = {1}, last = 1;
  int degree = 0, shift = 1;
  for (int k = 0; k < CHECKS; k++, shift++) {
    uint8_t miss = syndrome[k];
    for (int j = 1; j <= degree; j++) miss ^= gf.times(locator[j], syndrome[k - j]);
    if (!miss) continue;
    uint8_t before[CHECKS + 1], scale = gf.over(miss, last);
    memcpy(before, locator, sizeof before);
    for (int j = shift; j <= CHECKS; j++) locator[j] ^= gf.times(scale, earlier[j - shift]);
    if (2 * degree <= k) {
      memcpy(earlier, before, sizeof before);
      degree = k + 1 - degree, last = miss, shift = 0;
    }
  }
  return degree;
}

__global__ void correct(const Galois *tables, const Word *received, Word *decoded, int n) {
  __shared__ Galois gf;
  for (int k = threadIdx.x; k < 256; k += blockDim.x) {
    gf.power[k] = tables->power[k], gf.power[k + 256] = tables->power[k + 256];
    gf.logarithm[k] = tables->logarithm[k];
  }
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;

  Word word = received[i];
  uint8_t syndrome[CHECKS], locator[CHECKS + 1] = {1};
  for (int k = 0; k < CHECKS; k++) syndrome[k] = gf.evaluate(word.symbol, LENGTH, gf.power[k]);
  int errors = find_locator(gf, syndrome, locator);
  if (errors > 0 && errors <= ERRORS) {
    // Forney's formula. With two errors at most, the locator's derivative is its linear term.
    uint8_t evaluator[ERRORS] = {syndrome[0], uint8_t(syndrome[1] ^ gf.times(syndrome[0], locator[1]))};
    for (int place = 0; place < LENGTH; place++) {
      uint8_t x = gf.power[255 - place];
      if (gf.evaluate(locator, errors + 1, x) == 0)
        word.symbol[place] ^= gf.over(gf.evaluate(evaluator, ERRORS, x), gf.times(x, locator[1]));
    }
  }
  decoded[i] = word;
}
