#include <ptxlab.h>

/* Bytes 1 to 7 are padding in `a` and data in `raw`: a copy member by member loses them. */
union Packet {
  struct { char c; long long p; } a;
  unsigned char raw[16];
};

NOINLINE int byte_at(const union Packet *u, int index) { return u->raw[index]; }

KERNEL void union_bytes(union Packet u, const int *index, int *out, int n) {
  int i = global_id();
  if (i < n) out[i] = byte_at(&u, index[i]);
}
