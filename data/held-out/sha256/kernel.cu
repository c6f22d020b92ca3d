#include <cstdint>

// The fractions of the first primes' cube roots.
__constant__ uint32_t ROUND_KEYS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

__device__ inline uint32_t rotr(uint32_t x, int by) { return x >> by | x << (32 - by); }

struct Digest {
  uint32_t word[8];
};

__device__ Digest initial() {
  return {{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

__device__ void compress(Digest &state, uint32_t w[16]) {
  uint32_t a = state.word[0], b = state.word[1], c = state.word[2], d = state.word[3];
  uint32_t e = state.word[4], f = state.word[5], g = state.word[6], h = state.word[7];
#pragma unroll
  for (int t = 0; t < 64; t++) {
    if (t >= 16) {
      uint32_t x = w[(t + 1) % 16], y = w[(t + 14) % 16];
      w[t % 16] += (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + w[(t + 9) % 16] + (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
    }
    uint32_t t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + ROUND_KEYS[t] + w[t % 16];
    uint32_t t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g, g = f, f = e, e = d + t1;
    d = c, c = b, b = a, a = t1 + t2;
  }
  const uint32_t last[8] = {a, b, c, d, e, f, g, h};
  for (int k = 0; k < 8; k++) state.word[k] += last[k];
}

__device__ Digest hash(Digest message) {
  uint32_t block[16] = {};
  for (int k = 0; k < 8; k++) block[k] = message.word[k];
  block[8] = 0x80000000;
  block[15] = 256;
  Digest state = initial();
  compress(state, block);
  return state;
}

// Walks each hash chain for its number of links, as a Winternitz signature does.
__global__ void chains(const Digest *starts, const int *links, Digest *ends, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Digest digest = starts[i];
  for (int link = 0; link < links[i]; link++) digest = hash(digest);
  ends[i] = digest;
}
