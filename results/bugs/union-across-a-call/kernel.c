#include <ptxlab.h>
union Packet { struct { char c; long p; }; char raw[16]; };
NOINLINE int byte_at(union Packet u, int index) { return u.raw[index]; }
KERNEL void union_call(char *bytes, int *out, int n) {
  union Packet u;
  for (int k = 0; k < 16; k++) u.raw[k] = bytes[0];
  out[0] = byte_at(u, 3);
}
