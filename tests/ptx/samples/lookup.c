struct Table { float c[16]; int n; };
struct Pair { double x; int n; };
__attribute__((noinline)) struct Pair twice(struct Pair p) { p.x *= 2; p.n++; return p; }
KERNEL void lookup(struct Table t, const int *idx, double *out, int n) {
  int i;
  __asm__("{ .reg .u32 t; mov.u32 t, %%tid.x; add.u32 %0, t, 0; }" : "=r"(i));
  t.c[idx[0]] = 1;
  struct Pair p = { t.c[idx[i]], t.n };
  for (int j = 0; j < n; j++) p = twice(p);
  out[i] = p.x + p.n;
}
