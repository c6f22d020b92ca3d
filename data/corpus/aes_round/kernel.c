#include <ptxlab.h>

struct Round { uint8_t sbox[256]; uint32_t key[4]; };
struct __attribute__((aligned(16))) Block { uint32_t columns[4]; };

static uint32_t rotate(uint32_t x, int bits) { return x >> bits | x << (32 - bits); }

/* Each of the four bytes times two, in AES's field. */
static uint32_t doubled(uint32_t x) { return (x & 0x7f7f7f7f) << 1 ^ (x >> 7 & 0x01010101) * 0x1b; }

KERNEL void aes_round(struct Round r, struct Block *blocks, int n) {
  int i = global_id();
  if (i >= n) return;
  struct Block before = blocks[i], after;
  for (int c = 0; c < 4; c++) {
    uint32_t x = 0;
    for (int row = 0; row < 4; row++)
      x |= (uint32_t)r.sbox[before.columns[(c + row) % 4] >> 8 * row & 0xff] << 8 * row;
    after.columns[c] = doubled(x ^ rotate(x, 8)) ^ rotate(x, 8) ^ rotate(x, 16) ^ rotate(x, 24) ^ r.key[c];
  }
  blocks[i] = after;
}
