#include <ptxlab.h>

/* Bytes 1 to 7 are padding in `a` and data in `raw`: a copy member by member loses them. */
union Packet {
  struct { char c; long long p; } a;
  unsigned char raw[16];
};

NOINLINE int byte_at(union Packet u, int index) { return u.raw[index]; }

KERNEL void union_call(const unsigned char *bytes, int *out, int n) {
  int i = global_id();
  if (i >= n) return;
  union Packet u;
  for (int k = 0; k < 16; k++) u.raw[k] = bytes[i] + k;
  out[i] = byte_at(u, (i + 3) & 15);
}
