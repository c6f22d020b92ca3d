/* From a line of a list to a PTXLAB_ROUTINE for double and one for float.
 * `how` is NATIVE where the compiler is left to choose an instruction, and CALLED where libdevice does the work. */
#pragma once
#define PTXLAB_PURE __attribute__((const))
#define PTXLAB_ONE(T, name, how) PTXLAB_ROUTINE(T, name, (T x), (x), PTXLAB_PURE, how)
#define PTXLAB_TWO(T, name, how) PTXLAB_ROUTINE(T, name, (T x, T y), (x, y), PTXLAB_PURE, how)
#define PTXLAB_THREE(T, name, how) PTXLAB_ROUTINE(T, name, (T x, T y, T z), (x, y, z), PTXLAB_PURE, how)
#define PTXLAB_SCALE(T, name, how) PTXLAB_ROUTINE(T, name, (T x, int n), (x, n), PTXLAB_PURE, how)
#define PTXLAB_EXPONENT(T, name, how) PTXLAB_ROUTINE(int, name, (T x), (x), PTXLAB_PURE, how)
#define PTXLAB_WHOLE(T, name, how) PTXLAB_ROUTINE(long, name, (T x), (x), PTXLAB_PURE, how)
#define PTXLAB_LONG_WHOLE(T, name, how) PTXLAB_ROUTINE(long long, name, (T x), (x), PTXLAB_PURE, how)
#define PTXLAB_FREXP(T, name, how) PTXLAB_ROUTINE(T, name, (T x, int *n), (x, n), , how)
#define PTXLAB_MODF(T, name, how) PTXLAB_ROUTINE(T, name, (T x, T *whole), (x, whole), , how)
#define PTXLAB_SINCOS(T, name, how) PTXLAB_ROUTINE(void, name, (T x, T *s, T *c), (x, s, c), , how)
#define PTXLAB_MATH(shape, name, how) PTXLAB_##shape(double, name, how) PTXLAB_##shape(float, name##f, how)
