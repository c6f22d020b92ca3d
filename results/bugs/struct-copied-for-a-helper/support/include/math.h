/* The common part of <math.h>, the same on every toolchain.
 *
 * What PTX has an instruction for is left to the compiler. The rest are calls that no compiler recognises,
 * and ptxlab links one and the same PTX, made from NVIDIA's libdevice, to each compiler's output.
 */
#ifndef PTXLAB_MATH_H
#define PTXLAB_MATH_H

#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define INFINITY __builtin_huge_valf()
#define HUGE_VALF __builtin_huge_valf()
#define HUGE_VAL __builtin_huge_val()
#define NAN __builtin_nanf("")

#ifdef __CUDACC_RTC__
/* NVRTC declares all of libm by itself. These definitions hide its own, from inside a namespace. */
#define PTXLAB_NATIVE(name) ::name
extern "C++" {
#else
#define PTXLAB_NATIVE(name) __builtin_##name
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define signbit(x) __builtin_signbit(x)
#endif

#define PTXLAB_CALLED(name) libm_##name
#ifdef __cplusplus
#define PTXLAB_C_LINKAGE extern "C"
#else
#define PTXLAB_C_LINKAGE extern
#endif
#define PTXLAB_ROUTINE(result, name, parameters, arguments, attributes, how) \
  PTXLAB_C_LINKAGE result libm_##name parameters attributes;                 \
  static inline __attribute__((always_inline)) result name parameters { return PTXLAB_##how(name) arguments; }
#include "libm/common.h"

#ifdef __CUDACC_RTC__
}
#endif
#endif
