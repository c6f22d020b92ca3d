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

/* The library itself is this file compiled with another PTXLAB_ROUTINE. */
#ifndef PTXLAB_ROUTINE
#define PTXLAB_ROUTINE(result, name, parameters, arguments, attributes, target)  \
  PTXLAB_C_LINKAGE result libm_##name parameters attributes;                     \
  static inline __attribute__((always_inline)) result name parameters { return target arguments; }
#endif
#ifdef __cplusplus
#define PTXLAB_C_LINKAGE extern "C"
#else
#define PTXLAB_C_LINKAGE extern
#endif

#define PTXLAB_PURE __attribute__((const))
#define PTXLAB_CALLED(name) libm_##name
#define PTXLAB_ONE(T, name, how) PTXLAB_ROUTINE(T, name, (T x), (x), PTXLAB_PURE, how(name))
#define PTXLAB_TWO(T, name, how) PTXLAB_ROUTINE(T, name, (T x, T y), (x, y), PTXLAB_PURE, how(name))
#define PTXLAB_THREE(T, name, how) PTXLAB_ROUTINE(T, name, (T x, T y, T z), (x, y, z), PTXLAB_PURE, how(name))
#define PTXLAB_SCALE(T, name, how) PTXLAB_ROUTINE(T, name, (T x, int n), (x, n), PTXLAB_PURE, how(name))
#define PTXLAB_FREXP(T, name, how) PTXLAB_ROUTINE(T, name, (T x, int *n), (x, n), , how(name))
#define PTXLAB_MODF(T, name, how) PTXLAB_ROUTINE(T, name, (T x, T *whole), (x, whole), , how(name))
#define PTXLAB_SINCOS(T, name, how) PTXLAB_ROUTINE(void, name, (T x, T *s, T *c), (x, s, c), , how(name))
#define PTXLAB_MATH(shape, name, how) \
  PTXLAB_##shape(double, name, PTXLAB_##how) PTXLAB_##shape(float, name##f, PTXLAB_##how)

PTXLAB_MATH(ONE, sqrt, NATIVE)
PTXLAB_MATH(ONE, fabs, NATIVE)
PTXLAB_MATH(ONE, floor, NATIVE)
PTXLAB_MATH(ONE, ceil, NATIVE)
PTXLAB_MATH(ONE, trunc, NATIVE)
PTXLAB_MATH(ONE, rint, NATIVE)
PTXLAB_MATH(ONE, nearbyint, NATIVE)
PTXLAB_MATH(TWO, copysign, NATIVE)
PTXLAB_MATH(TWO, fmin, NATIVE)
PTXLAB_MATH(TWO, fmax, NATIVE)
PTXLAB_MATH(THREE, fma, NATIVE)

PTXLAB_MATH(ONE, exp, CALLED)
PTXLAB_MATH(ONE, exp2, CALLED)
PTXLAB_MATH(ONE, exp10, CALLED)
PTXLAB_MATH(ONE, expm1, CALLED)
PTXLAB_MATH(ONE, log, CALLED)
PTXLAB_MATH(ONE, log2, CALLED)
PTXLAB_MATH(ONE, log10, CALLED)
PTXLAB_MATH(ONE, log1p, CALLED)
PTXLAB_MATH(ONE, sin, CALLED)
PTXLAB_MATH(ONE, cos, CALLED)
PTXLAB_MATH(ONE, tan, CALLED)
PTXLAB_MATH(ONE, asin, CALLED)
PTXLAB_MATH(ONE, acos, CALLED)
PTXLAB_MATH(ONE, atan, CALLED)
PTXLAB_MATH(ONE, sinh, CALLED)
PTXLAB_MATH(ONE, cosh, CALLED)
PTXLAB_MATH(ONE, tanh, CALLED)
PTXLAB_MATH(ONE, asinh, CALLED)
PTXLAB_MATH(ONE, acosh, CALLED)
PTXLAB_MATH(ONE, atanh, CALLED)
PTXLAB_MATH(ONE, cbrt, CALLED)
PTXLAB_MATH(ONE, erf, CALLED)
PTXLAB_MATH(ONE, erfc, CALLED)
PTXLAB_MATH(ONE, tgamma, CALLED)
PTXLAB_MATH(ONE, lgamma, CALLED)
PTXLAB_MATH(ONE, round, CALLED)
PTXLAB_MATH(TWO, pow, CALLED)
PTXLAB_MATH(TWO, atan2, CALLED)
PTXLAB_MATH(TWO, hypot, CALLED)
PTXLAB_MATH(TWO, fmod, CALLED)
PTXLAB_MATH(TWO, remainder, CALLED)
PTXLAB_MATH(TWO, fdim, CALLED)
PTXLAB_MATH(SCALE, ldexp, CALLED)
PTXLAB_MATH(SCALE, scalbn, CALLED)
PTXLAB_MATH(FREXP, frexp, CALLED)
PTXLAB_MATH(MODF, modf, CALLED)
PTXLAB_MATH(SINCOS, sincos, CALLED)

#ifdef __CUDACC_RTC__
}
#endif
#endif
