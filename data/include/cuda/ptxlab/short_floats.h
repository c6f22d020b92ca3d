/* What half and bfloat16 have in common. Each is a struct around 16 bits that inline PTX works on, as in CUDA's own
 * headers, so no compiler needs a 16-bit floating-point type. */
#pragma once
#include "../cuda_runtime.h"

#define PTXLAB_MEMBER __host__ __device__ __forceinline__
#define PTXLAB_H(x) PTXLAB_REG(h)(x)
#define PTXLAB_H_OUT(x) "=" PTXLAB_REG(h)(x)

/* T and its pair T2. `stem` is how function names spell T. `narrow` and `widen` convert between float and the bits. */
#define PTXLAB_SHORT_TYPES(T, T2, stem, narrow, widen)                                                       \
  struct T {                                                                                                 \
    unsigned short __x;                                                                                      \
    T() = default;                                                                                           \
    PTXLAB_MEMBER T(float value) : __x(narrow(value)) {}                                                     \
    template <class N, class = decltype(N() % 1)> PTXLAB_MEMBER T(N value) : T((float)value) {}              \
    PTXLAB_MEMBER T(double value) : __x(narrow(ptxlab_rounded_to_odd(value))) {}                             \
    PTXLAB_MEMBER operator float() const { return widen(__x); }                                              \
  };                                                                                                         \
  struct __align__(4) T2 {                                                                                   \
    T x, y;                                                                                                  \
    T2() = default;                                                                                          \
    PTXLAB_MEMBER T2(T low, T high) : x(low), y(high) {}                                                     \
  };                                                                                                         \
  PTXLAB_BOTH T __ushort_as_##stem(unsigned short bits) { T h; h.__x = bits; return h; }                     \
  PTXLAB_BOTH T __short_as_##stem(short bits) { return __ushort_as_##stem(bits); }                           \
  PTXLAB_BOTH unsigned short __##stem##_as_ushort(T h) { return h.__x; }                                     \
  PTXLAB_BOTH short __##stem##_as_short(T h) { return h.__x; }                                               \
  PTXLAB_BOTH T __float2##stem(float x) { return x; }                                                        \
  PTXLAB_BOTH T __float2##stem##_rn(float x) { return x; }                                                   \
  PTXLAB_BOTH T __double2##stem(double x) { return x; }                                                      \
  PTXLAB_BOTH T __int2##stem##_rn(int x) { return (double)x; }                                               \
  PTXLAB_BOTH float __##stem##2float(T h) { return h; }                                                      \
  PTXLAB_BOTH int __##stem##2int_rz(T h) { return (float)h; }                                                \
  PTXLAB_BOTH int __##stem##2int_rn(T h) { return rintf(h); }                                      \
  PTXLAB_BOTH T2 make_##stem##2(T x, T y) { return T2(x, y); }                                               \
  PTXLAB_BOTH T2 __halves2##stem##2(T x, T y) { return T2(x, y); }                                           \
  PTXLAB_BOTH T2 __##stem##2##stem##2(T x) { return T2(x, x); }                                              \
  PTXLAB_BOTH T2 __float2##stem##2_rn(float x) { return T2(x, x); }                                          \
  PTXLAB_BOTH T2 __floats2##stem##2_rn(float x, float y) { return T2(x, y); }                                \
  PTXLAB_BOTH T2 __float22##stem##2_rn(float2 v) { return T2(v.x, v.y); }                                    \
  PTXLAB_BOTH float2 __##stem##22float2(T2 v) { return make_float2(v.x, v.y); }                              \
  PTXLAB_BOTH T __low2##stem(T2 v) { return v.x; }                                                           \
  PTXLAB_BOTH T __high2##stem(T2 v) { return v.y; }                                                          \
  PTXLAB_BOTH T2 __low2##stem##2(T2 v) { return T2(v.x, v.x); }                                              \
  PTXLAB_BOTH T2 __high2##stem##2(T2 v) { return T2(v.y, v.y); }                                             \
  PTXLAB_BOTH T2 __lowhigh2highlow(T2 v) { return T2(v.y, v.x); }                                            \
  PTXLAB_BOTH float __low2float(T2 v) { return v.x; }                                                        \
  PTXLAB_BOTH float __high2float(T2 v) { return v.y; }                                                       \
  PTXLAB_BOTH unsigned ptxlab_word_of(T2 v) { return v.x.__x | (unsigned)v.y.__x << 16; }                    \
  PTXLAB_BOTH T2 ptxlab_##stem##_pair(unsigned word) { return T2(__ushort_as_##stem(word), __ushort_as_##stem(word >> 16)); }

/* A float from which a second rounding gives what one rounding of the double would. */
PTXLAB_BOTH float ptxlab_rounded_to_odd(double x) {
  union { float value; unsigned bits; } near = {(float)x};
  if (near.value != x && x == x && !(near.bits & 1)) near.bits += (near.value < x) == (x > 0) ? 1 : -1;
  return near.value;
}

/* An operation as one instruction on a value and on a pair; or by way of float, which rounds as the instruction does. */
#define PTXLAB_SHORT_INSTRUCTION(T, T2, stem, name, text, otherwise)                                         \
  PTXLAB_BOTH T name(T a, T b) {                                                                             \
    T value;                                                                                                 \
    __asm__(text " %0, %1, %2;" : PTXLAB_H_OUT(value.__x) : PTXLAB_H(a.__x), PTXLAB_H(b.__x));               \
    return value;                                                                                            \
  }                                                                                                          \
  PTXLAB_BOTH T2 name##2(T2 a, T2 b) {                                                                       \
    unsigned word;                                                                                           \
    __asm__(text "x2 %0, %1, %2;" : "=r"(word) : "r"(ptxlab_word_of(a)), "r"(ptxlab_word_of(b)));            \
    return ptxlab_##stem##_pair(word);                                                                       \
  }
#define PTXLAB_SHORT_AS_FLOAT(T, T2, stem, name, text, expression)                                           \
  PTXLAB_BOTH T name(T first, T second) { float a = first, b = second; return expression; }                  \
  PTXLAB_BOTH T2 name##2(T2 a, T2 b) { return T2(name(a.x, b.x), name(a.y, b.y)); }

#define PTXLAB_SHORT_OPERATOR(T, sign, name)                                                                 \
  PTXLAB_BOTH T operator sign(T a, T b) { return name(a, b); }                                               \
  PTXLAB_BOTH T &operator sign##=(T &a, T b) { return a = name(a, b); }
#define PTXLAB_SHORT_COMPARISON(T, sign, name)                                                               \
  PTXLAB_BOTH bool name(T a, T b) { return (float)a sign (float)b; }                                         \
  PTXLAB_BOTH bool operator sign(T a, T b) { return name(a, b); }
#define PTXLAB_SHORT_FUNCTION(T, T2, name, function)                                                         \
  PTXLAB_DEVICE T h##name(T a) { return function((float)a); }                                                \
  PTXLAB_DEVICE T2 h2##name(T2 a) { return T2(h##name(a.x), h##name(a.y)); }
#define PTXLAB_SHORT_SHUFFLE(T, T2, stem, name, Lane)                                                        \
  PTXLAB_DEVICE T name(unsigned mask, T x, Lane lane, int width = 32) {                                       \
    return __ushort_as_##stem(name(mask, (unsigned)x.__x, lane, width));                                     \
  }                                                                                                          \
  PTXLAB_DEVICE T2 name(unsigned mask, T2 x, Lane lane, int width = 32) {                                     \
    return ptxlab_##stem##_pair(name(mask, ptxlab_word_of(x), lane, width));                                 \
  }

/* All that follows from __hadd, __hsub and __hmul. `type` is PTX's name for T. */
#define PTXLAB_SHORT_ARITHMETIC(T, T2, stem, type)                                                           \
  PTXLAB_SHORT_AS_FLOAT(T, T2, stem, __hdiv, , a / b)                                                        \
  PTXLAB_SHORT_AS_FLOAT(T, T2, stem, __hmin, , __builtin_fminf(a, b))                                        \
  PTXLAB_SHORT_AS_FLOAT(T, T2, stem, __hmax, , __builtin_fmaxf(a, b))                                        \
  PTXLAB_BOTH T2 __h2div(T2 a, T2 b) { return __hdiv2(a, b); }                                               \
  PTXLAB_BOTH T __hneg(T a) { return __ushort_as_##stem(a.__x ^ 0x8000); }                                   \
  PTXLAB_BOTH T __habs(T a) { return __ushort_as_##stem(a.__x & 0x7fff); }                                   \
  PTXLAB_BOTH T2 __hneg2(T2 a) { return T2(__hneg(a.x), __hneg(a.y)); }                                      \
  PTXLAB_BOTH T2 __habs2(T2 a) { return T2(__habs(a.x), __habs(a.y)); }                                      \
  PTXLAB_BOTH T operator-(T a) { return __hneg(a); }                                                         \
  PTXLAB_BOTH T2 operator-(T2 a) { return __hneg2(a); }                                                      \
  PTXLAB_BOTH bool __hisnan(T a) { return (float)a != (float)a; }                                            \
  PTXLAB_SHORT_OPERATOR(T, +, __hadd) PTXLAB_SHORT_OPERATOR(T2, +, __hadd2)                                  \
  PTXLAB_SHORT_OPERATOR(T, -, __hsub) PTXLAB_SHORT_OPERATOR(T2, -, __hsub2)                                  \
  PTXLAB_SHORT_OPERATOR(T, *, __hmul) PTXLAB_SHORT_OPERATOR(T2, *, __hmul2)                                  \
  PTXLAB_SHORT_OPERATOR(T, /, __hdiv) PTXLAB_SHORT_OPERATOR(T2, /, __hdiv2)                                  \
  PTXLAB_SHORT_COMPARISON(T, ==, __heq) PTXLAB_SHORT_COMPARISON(T, !=, __hneu)                               \
  PTXLAB_SHORT_COMPARISON(T, <, __hlt) PTXLAB_SHORT_COMPARISON(T, <=, __hle)                                 \
  PTXLAB_SHORT_COMPARISON(T, >, __hgt) PTXLAB_SHORT_COMPARISON(T, >=, __hge)                                 \
  PTXLAB_BOTH bool __hne(T a, T b) { return a < b || a > b; }                                                \
  PTXLAB_DEVICE T __hfma(T a, T b, T c) {                                                                    \
    T value;                                                                                                 \
    __asm__("fma.rn." type " %0, %1, %2, %3;" : PTXLAB_H_OUT(value.__x) : PTXLAB_H(a.__x), PTXLAB_H(b.__x), PTXLAB_H(c.__x)); \
    return value;                                                                                            \
  }                                                                                                          \
  PTXLAB_DEVICE T2 __hfma2(T2 a, T2 b, T2 c) {                                                               \
    unsigned word;                                                                                           \
    __asm__("fma.rn." type "x2 %0, %1, %2, %3;"                                                              \
            : "=r"(word) : "r"(ptxlab_word_of(a)), "r"(ptxlab_word_of(b)), "r"(ptxlab_word_of(c)));          \
    return ptxlab_##stem##_pair(word);                                                                       \
  }                                                                                                          \
  PTXLAB_SHORT_FUNCTION(T, T2, sqrt, sqrtf) PTXLAB_SHORT_FUNCTION(T, T2, rcp, __frcp_rn)                     \
  PTXLAB_SHORT_FUNCTION(T, T2, exp, __expf) PTXLAB_SHORT_FUNCTION(T, T2, log, __logf)                        \
  PTXLAB_SHORT_FUNCTION(T, T2, rsqrt, __frsqrt_rn) PTXLAB_SHORT_FUNCTION(T, T2, rint, rintf)                 \
  PTXLAB_SHORT_FUNCTION(T, T2, floor, floorf) PTXLAB_SHORT_FUNCTION(T, T2, ceil, ceilf)                      \
  PTXLAB_SHORT_SHUFFLE(T, T2, stem, __shfl_sync, int) PTXLAB_SHORT_SHUFFLE(T, T2, stem, __shfl_up_sync, unsigned) \
  PTXLAB_SHORT_SHUFFLE(T, T2, stem, __shfl_down_sync, unsigned) PTXLAB_SHORT_SHUFFLE(T, T2, stem, __shfl_xor_sync, int) \
  PTXLAB_SHORT_MEMORY(T, T2, stem)

#ifdef __CUDACC_RTC__ /* whose own functions take only its own types */
#define PTXLAB_SHORT_LOAD(T, T2, stem, name)                                                                 \
  PTXLAB_DEVICE T name(const T *address) { return __ushort_as_##stem(name(&address->__x)); }                 \
  PTXLAB_DEVICE T2 name(const T2 *address) { return ptxlab_##stem##_pair(name((const unsigned *)address)); }
#define PTXLAB_SHORT_STORE(T, T2, name)                                                                      \
  PTXLAB_DEVICE void name(T *address, T x) { name(&address->__x, x.__x); }                                   \
  PTXLAB_DEVICE void name(T2 *address, T2 x) { name((unsigned *)address, ptxlab_word_of(x)); }
#define PTXLAB_SHORT_MEMORY(T, T2, stem)                                                                     \
  PTXLAB_SHORT_LOAD(T, T2, stem, __ldg) PTXLAB_SHORT_LOAD(T, T2, stem, __ldcs) PTXLAB_SHORT_LOAD(T, T2, stem, __ldcg) \
  PTXLAB_SHORT_STORE(T, T2, __stcs) PTXLAB_SHORT_STORE(T, T2, __stcg)
#else
#define PTXLAB_SHORT_MEMORY(T, T2, stem)
#endif
