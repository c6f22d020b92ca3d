#include <ptxlab.h>

#if PREFETCH == 128
#define HINT ".L2::128B"
#else
#define HINT ""
#endif

/* Each use declares `address` anew, in its own scope. */
INLINE float load(const float *pointer) {
  float value;
  __asm__("{ .reg .u64 address; cvta.to.global.u64 address, %1; ld.global.nc" HINT ".f32 %0, [address]; }"
          : "=" REG_F32(value) : REG_64(pointer));
  return value;
}

KERNEL void multiply(const float *x, const float *y, float *out, int n) {
  int i = global_id();
  if (i < n) out[i] = load(x + i) * load(y + i);
}
