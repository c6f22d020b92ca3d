/* nv_bfloat16 and nv_bfloat162. PTX adds and multiplies them only from sm_90 on, so that is done as float. */
#pragma once
#include "ptxlab/short_floats.h"

PTXLAB_BOTH unsigned short ptxlab_to_bfloat16(float x) {
#if __CUDA_ARCH__ >= 800
  unsigned short bits;
  __asm__("cvt.rn.bf16.f32 %0, %1;" : PTXLAB_H_OUT(bits) : PTXLAB_REG(f)(x));
  return bits;
#else
  union { float value; unsigned bits; } wide = {x};
  return x != x ? 0x7fff : (wide.bits + 0x7fff + (wide.bits >> 16 & 1)) >> 16;
#endif
}
PTXLAB_BOTH float ptxlab_from_bfloat16(unsigned short bits) {
  union { unsigned bits; float value; } wide = {(unsigned)bits << 16};
  return wide.value;
}

PTXLAB_SHORT_TYPES(__nv_bfloat16, __nv_bfloat162, bfloat16, ptxlab_to_bfloat16, ptxlab_from_bfloat16)
PTXLAB_SHORT_AS_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16, __hadd, , a + b)
PTXLAB_SHORT_AS_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16, __hsub, , a - b)
PTXLAB_SHORT_AS_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16, __hmul, , a * b)
PTXLAB_SHORT_ARITHMETIC(__nv_bfloat16, __nv_bfloat162, bfloat16, "bf16")
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
