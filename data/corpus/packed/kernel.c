#include <ptxlab.h>

struct __attribute__((packed)) Entry { uint8_t shift; uint32_t value; };
struct Directory { uint8_t count; struct Entry entries[51]; };

KERNEL void unpack(struct Directory d, const uint32_t *key, uint32_t *out, int n) {
  int i = global_id();
  if (i >= n) return;
  const struct Entry *entry = &d.entries[key[i] % d.count];
  out[i] = entry->value >> entry->shift;
}
