#include <ptxlab.h>

struct __attribute__((aligned(16))) Key { uint64_t k0, k1; };
struct State { uint64_t v0, v1, v2, v3; };

static uint64_t rotate(uint64_t x, int bits) { return x << bits | x >> (64 - bits); }

static void mix(struct State *s, int rounds) {
  for (int r = 0; r < rounds; r++) {
    s->v0 += s->v1; s->v1 = rotate(s->v1, 13) ^ s->v0; s->v0 = rotate(s->v0, 32);
    s->v2 += s->v3; s->v3 = rotate(s->v3, 16) ^ s->v2;
    s->v0 += s->v3; s->v3 = rotate(s->v3, 21) ^ s->v0;
    s->v2 += s->v1; s->v1 = rotate(s->v1, 17) ^ s->v2; s->v2 = rotate(s->v2, 32);
  }
}

static void absorb(struct State *s, uint64_t word) {
  s->v3 ^= word;
  mix(s, 2);
  s->v0 ^= word;
}

KERNEL void siphash(char final_rounds, struct Key key, uint64_t *words, int n) {
  int i = global_id();
  if (i >= n) return;
  struct State s = {key.k0 ^ 0x736f6d6570736575, key.k1 ^ 0x646f72616e646f6d,
                    key.k0 ^ 0x6c7967656e657261, key.k1 ^ 0x7465646279746573};
  absorb(&s, words[i]);
  absorb(&s, (uint64_t)sizeof(uint64_t) << 56);
  s.v2 ^= 0xff;
  mix(&s, final_rounds);
  words[i] = s.v0 ^ s.v1 ^ s.v2 ^ s.v3;
}
