/* half and half2. */
#pragma once
#include "ptxlab/short_floats.h"

#ifdef __CUDA_ARCH__
PTXLAB_BOTH unsigned short ptxlab_to_half(float x) {
  unsigned short bits;
  __asm__("cvt.rn.f16.f32 %0, %1;" : PTXLAB_H_OUT(bits) : PTXLAB_REG(f)(x));
  return bits;
}
PTXLAB_BOTH float ptxlab_from_half(unsigned short bits) {
  float x;
  __asm__("cvt.f32.f16 %0, %1;" : "=" PTXLAB_REG(f)(x) : PTXLAB_H(bits));
  return x;
}
#define PTXLAB_HALF_OPERATION PTXLAB_SHORT_INSTRUCTION
#else
PTXLAB_BOTH unsigned short ptxlab_to_half(float x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }
PTXLAB_BOTH float ptxlab_from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
#define PTXLAB_HALF_OPERATION PTXLAB_SHORT_AS_FLOAT
#endif

PTXLAB_SHORT_TYPES(__half, __half2, half, ptxlab_to_half, ptxlab_from_half)
PTXLAB_HALF_OPERATION(__half, __half2, half, __hadd, "add.f16", a + b)
PTXLAB_HALF_OPERATION(__half, __half2, half, __hsub, "sub.f16", a - b)
PTXLAB_HALF_OPERATION(__half, __half2, half, __hmul, "mul.f16", a * b)
PTXLAB_SHORT_ARITHMETIC(__half, __half2, half, "f16")
typedef __half half;
typedef __half2 half2;

PTXLAB_DEVICE __half atomicAdd(__half *address, __half x) {
  __half old;
  __asm__ volatile("atom.add.noftz.f16 %0, [%1], %2;" : PTXLAB_H_OUT(old.__x) : PTXLAB_REG(l)(address), PTXLAB_H(x.__x) : "memory");
  return old;
}
PTXLAB_DEVICE __half2 atomicAdd(__half2 *address, __half2 x) {
  unsigned old;
  __asm__ volatile("atom.add.noftz.f16x2 %0, [%1], %2;" : "=r"(old) : PTXLAB_REG(l)(address), "r"(ptxlab_word_of(x)) : "memory");
  return ptxlab_half_pair(old);
}
