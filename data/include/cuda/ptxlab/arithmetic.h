/* min and max, the integer intrinsics, conversions, and fast or directed floating point. */

template <class To, class From> PTXLAB_BOTH To ptxlab_bits(From x) { return __builtin_bit_cast(To, x); }

#define PTXLAB_MIN_MAX(R, A, B)                                        \
  PTXLAB_BOTH R min(A a, B b) { return (R)a < (R)b ? (R)a : (R)b; }    \
  PTXLAB_BOTH R max(A a, B b) { return (R)a > (R)b ? (R)a : (R)b; }
#define PTXLAB_INTEGER_MIN_MAX(T)                                      \
  PTXLAB_MIN_MAX(T, T, T)                                              \
  PTXLAB_MIN_MAX(unsigned T, unsigned T, unsigned T)                   \
  PTXLAB_MIN_MAX(unsigned T, T, unsigned T)                            \
  PTXLAB_MIN_MAX(unsigned T, unsigned T, T)
PTXLAB_INTEGER_MIN_MAX(int)
PTXLAB_INTEGER_MIN_MAX(long)
PTXLAB_INTEGER_MIN_MAX(long long)
#define PTXLAB_FLOAT_MIN_MAX(R, A, B, suffix)                          \
  PTXLAB_BOTH R min(A a, B b) { return __builtin_fmin##suffix(a, b); } \
  PTXLAB_BOTH R max(A a, B b) { return __builtin_fmax##suffix(a, b); }
PTXLAB_FLOAT_MIN_MAX(float, float, float, f)
PTXLAB_FLOAT_MIN_MAX(double, double, double, )
PTXLAB_FLOAT_MIN_MAX(double, float, double, )
PTXLAB_FLOAT_MIN_MAX(double, double, float, )
PTXLAB_BOTH unsigned umin(unsigned a, unsigned b) { return min(a, b); }
PTXLAB_BOTH unsigned umax(unsigned a, unsigned b) { return max(a, b); }

/* A function that is one PTX instruction. clang gets its `builtin`, which its optimiser understands. */
#ifdef __clang__
#define PTXLAB_COMPUTE(R, builtin, ...) return __nvvm_##builtin;
#else
#define PTXLAB_COMPUTE(R, builtin, text, ...) R value; __asm__(text : "=r"(value) : __VA_ARGS__); return value;
#endif
#define PTXLAB_UNARY(R, name, T, text, builtin) \
  PTXLAB_DEVICE R name(T a) { PTXLAB_COMPUTE(R, builtin(a), text " %0, %1;", "r"(a)) }
#define PTXLAB_BINARY(T, name, text, builtin) \
  PTXLAB_DEVICE T name(T a, T b) { PTXLAB_COMPUTE(T, builtin(a, b), text " %0, %1, %2;", "r"(a), "r"(b)) }
#define PTXLAB_TERNARY(T, name, text, builtin) \
  PTXLAB_DEVICE T name(T a, T b, T c) { PTXLAB_COMPUTE(T, builtin(a, b, c), text " %0, %1, %2, %3;", "r"(a), "r"(b), "r"(c)) }
/* The same where not every clang has a built-in. */
#define PTXLAB_WORDS(R, name, T, text)                                                 \
  PTXLAB_DEVICE R name(T a, T b, R c) {                                                \
    R value;                                                                           \
    __asm__(text " %0, %1, %2, %3;" : "=r"(value) : "r"(a), "r"(b), "r"(c));           \
    return value;                                                                      \
  }

PTXLAB_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
PTXLAB_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
PTXLAB_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
PTXLAB_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
#ifdef __clang__
PTXLAB_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
PTXLAB_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
PTXLAB_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
PTXLAB_DEVICE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
#else
PTXLAB_UNARY(int, __clz, int, "clz.b32", )
PTXLAB_UNARY(int, __clzll, long long, "clz.b64", )
PTXLAB_UNARY(unsigned, __brev, unsigned, "brev.b32", )
PTXLAB_UNARY(unsigned long long, __brevll, unsigned long long, "brev.b64", )
#endif
PTXLAB_BINARY(int, __mul24, "mul24.lo.s32", mul24_i)
PTXLAB_BINARY(unsigned, __umul24, "mul24.lo.u32", mul24_ui)
PTXLAB_BINARY(int, __mulhi, "mul.hi.s32", mulhi_i)
PTXLAB_BINARY(unsigned, __umulhi, "mul.hi.u32", mulhi_ui)
PTXLAB_BINARY(long long, __mul64hi, "mul.hi.s64", mulhi_ll)
PTXLAB_BINARY(unsigned long long, __umul64hi, "mul.hi.u64", mulhi_ull)
PTXLAB_TERNARY(unsigned, ptxlab_permute, "prmt.b32", prmt)
PTXLAB_DEVICE unsigned __byte_perm(unsigned a, unsigned b, unsigned order) { return ptxlab_permute(a, b, order & 0x7777); }
PTXLAB_WORDS(unsigned, __sad, int, "sad.s32")
PTXLAB_WORDS(unsigned, __usad, unsigned, "sad.u32")
PTXLAB_WORDS(int, __dp4a, int, "dp4a.s32.s32")
PTXLAB_WORDS(unsigned, __dp4a, unsigned, "dp4a.u32.u32")
PTXLAB_WORDS(unsigned, __funnelshift_l, unsigned, "shf.l.wrap.b32")
PTXLAB_WORDS(unsigned, __funnelshift_r, unsigned, "shf.r.wrap.b32")
PTXLAB_WORDS(unsigned, __funnelshift_lc, unsigned, "shf.l.clamp.b32")
PTXLAB_WORDS(unsigned, __funnelshift_rc, unsigned, "shf.r.clamp.b32")
PTXLAB_DEVICE int __hadd(int a, int b) { return (a & b) + ((a ^ b) >> 1); }
PTXLAB_DEVICE unsigned __uhadd(unsigned a, unsigned b) { return (a & b) + ((a ^ b) >> 1); }

/* Four bytes at a time. No current GPU has these as instructions, so they work on the bytes' top bits apart. */
#define PTXLAB_TOPS 0x80808080u
PTXLAB_DEVICE unsigned ptxlab_bytes_where(unsigned tops) { return ((tops & PTXLAB_TOPS) >> 7) * 0xff; }
PTXLAB_DEVICE unsigned ptxlab_saturated(unsigned result, unsigned overflows, unsigned a) {
  unsigned lost = ptxlab_bytes_where(overflows);
  return (result & ~lost) | ((~PTXLAB_TOPS ^ ptxlab_bytes_where(a)) & lost);
}
PTXLAB_DEVICE unsigned __vadd4(unsigned a, unsigned b) { return ((a & ~PTXLAB_TOPS) + (b & ~PTXLAB_TOPS)) ^ ((a ^ b) & PTXLAB_TOPS); }
PTXLAB_DEVICE unsigned __vsub4(unsigned a, unsigned b) { return ((a | PTXLAB_TOPS) - (b & ~PTXLAB_TOPS)) ^ ((a ^ ~b) & PTXLAB_TOPS); }
PTXLAB_DEVICE unsigned __vaddss4(unsigned a, unsigned b) { return ptxlab_saturated(__vadd4(a, b), ~(a ^ b) & (a ^ __vadd4(a, b)), a); }
PTXLAB_DEVICE unsigned __vsubss4(unsigned a, unsigned b) { return ptxlab_saturated(__vsub4(a, b), (a ^ b) & (a ^ __vsub4(a, b)), a); }
PTXLAB_DEVICE unsigned __vcmpne4(unsigned a, unsigned b) { return ptxlab_bytes_where((((a ^ b) & ~PTXLAB_TOPS) + ~PTXLAB_TOPS) | (a ^ b)); }
PTXLAB_DEVICE unsigned __vcmpeq4(unsigned a, unsigned b) { return ~__vcmpne4(a, b); }

#define PTXLAB_REINTERPRET(To, name, From) PTXLAB_DEVICE To name(From x) { return ptxlab_bits<To>(x); }
PTXLAB_REINTERPRET(int, __float_as_int, float)
PTXLAB_REINTERPRET(unsigned, __float_as_uint, float)
PTXLAB_REINTERPRET(float, __int_as_float, int)
PTXLAB_REINTERPRET(float, __uint_as_float, unsigned)
PTXLAB_REINTERPRET(long long, __double_as_longlong, double)
PTXLAB_REINTERPRET(double, __longlong_as_double, long long)
PTXLAB_DEVICE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
PTXLAB_DEVICE int __double2loint(double x) { return __double_as_longlong(x); }
PTXLAB_DEVICE double __hiloint2double(int high, int low) {
  return __longlong_as_double((unsigned long long)high << 32 | (unsigned)low);
}

/* `cuda` and `ptx` are the two names of one direction of rounding. */
#define PTXLAB_ROUNDED_ARITHMETIC(T, f, bits, cuda, ptx)                                       \
  PTXLAB_BINARY(T, __##f##add_##cuda, "add." #ptx bits, add_##ptx##_##f)                       \
  PTXLAB_BINARY(T, __##f##mul_##cuda, "mul." #ptx bits, mul_##ptx##_##f)                       \
  PTXLAB_BINARY(T, __##f##div_##cuda, "div." #ptx bits, div_##ptx##_##f)                       \
  PTXLAB_UNARY(T, __##f##rcp_##cuda, T, "rcp." #ptx bits, rcp_##ptx##_##f)                     \
  PTXLAB_UNARY(T, __##f##sqrt_##cuda, T, "sqrt." #ptx bits, sqrt_##ptx##_##f)                  \
  PTXLAB_DEVICE T __##f##sub_##cuda(T a, T b) { return __##f##add_##cuda(a, -b); }
#define PTXLAB_ROUNDED_CONVERSIONS(T, f, bits, cuda, ptx)                                      \
  PTXLAB_UNARY(int, __##T##2int_##cuda, T, "cvt." #ptx "i.s32" bits, f##2i_##ptx)              \
  PTXLAB_UNARY(unsigned, __##T##2uint_##cuda, T, "cvt." #ptx "i.u32" bits, f##2ui_##ptx)       \
  PTXLAB_UNARY(long long, __##T##2ll_##cuda, T, "cvt." #ptx "i.s64" bits, f##2ll_##ptx)        \
  PTXLAB_UNARY(unsigned long long, __##T##2ull_##cuda, T, "cvt." #ptx "i.u64" bits, f##2ull_##ptx) \
  PTXLAB_UNARY(T, __int2##T##_##cuda, int, "cvt." #ptx bits ".s32", i2##f##_##ptx)             \
  PTXLAB_UNARY(T, __uint2##T##_##cuda, unsigned, "cvt." #ptx bits ".u32", ui2##f##_##ptx)      \
  PTXLAB_UNARY(T, __ll2##T##_##cuda, long long, "cvt." #ptx bits ".s64", ll2##f##_##ptx)       \
  PTXLAB_UNARY(T, __ull2##T##_##cuda, unsigned long long, "cvt." #ptx bits ".u64", ull2##f##_##ptx)
#define PTXLAB_ROUNDED(cuda, ptx)                                                              \
  PTXLAB_ROUNDED_ARITHMETIC(float, f, ".f32", cuda, ptx)                                       \
  PTXLAB_ROUNDED_ARITHMETIC(double, d, ".f64", cuda, ptx)                                      \
  PTXLAB_ROUNDED_CONVERSIONS(float, f, ".f32", cuda, ptx)                                      \
  PTXLAB_ROUNDED_CONVERSIONS(double, d, ".f64", cuda, ptx)                                     \
  PTXLAB_TERNARY(float, __fmaf_##cuda, "fma." #ptx ".f32", fma_##ptx##_f)                      \
  PTXLAB_TERNARY(double, __fma_##cuda, "fma." #ptx ".f64", fma_##ptx##_d)                      \
  PTXLAB_UNARY(float, __double2float_##cuda, double, "cvt." #ptx ".f32.f64", d2f_##ptx)
PTXLAB_ROUNDED(rn, rn)
PTXLAB_ROUNDED(rz, rz)
PTXLAB_ROUNDED(ru, rp)
PTXLAB_ROUNDED(rd, rm)

PTXLAB_UNARY(float, __saturatef, float, "cvt.sat.f32.f32", saturate_f)
PTXLAB_BINARY(float, __fdividef, "div.approx.f32", div_approx_f)
PTXLAB_UNARY(float, ptxlab_fast_exp2, float, "ex2.approx.f32", ex2_approx_f)
PTXLAB_UNARY(float, ptxlab_fast_log2, float, "lg2.approx.f32", lg2_approx_f)
PTXLAB_UNARY(float, ptxlab_fast_sin, float, "sin.approx.f32", sin_approx_f)
PTXLAB_UNARY(float, ptxlab_fast_cos, float, "cos.approx.f32", cos_approx_f)
PTXLAB_DEVICE float fdividef(float a, float b) { return a / b; }
PTXLAB_DEVICE float __frsqrt_rn(float x) { return __ddiv_rn(1.0, __dsqrt_rn(x)); }
PTXLAB_DEVICE float ptxlab_fast_exp(float x) { return ptxlab_fast_exp2(x * (float)M_LOG2E); }
PTXLAB_DEVICE float ptxlab_fast_exp10(float x) { return ptxlab_fast_exp2(x * (float)(M_LN10 / M_LN2)); }
PTXLAB_DEVICE float ptxlab_fast_log(float x) { return ptxlab_fast_log2(x) * (float)M_LN2; }
PTXLAB_DEVICE float ptxlab_fast_log10(float x) { return ptxlab_fast_log2(x) * (float)(M_LN2 / M_LN10); }
PTXLAB_DEVICE float ptxlab_fast_pow(float x, float y) { return ptxlab_fast_exp2(y * ptxlab_fast_log2(x)); }
PTXLAB_DEVICE float ptxlab_fast_tan(float x) { return __fdividef(ptxlab_fast_sin(x), ptxlab_fast_cos(x)); }
PTXLAB_DEVICE void ptxlab_fast_sincos(float x, float *s, float *c) { *s = ptxlab_fast_sin(x), *c = ptxlab_fast_cos(x); }
/* The host's <math.h> has taken these names for functions of its own. */
#define __expf ptxlab_fast_exp
#define __exp10f ptxlab_fast_exp10
#define __logf ptxlab_fast_log
#define __log2f ptxlab_fast_log2
#define __log10f ptxlab_fast_log10
#define __powf ptxlab_fast_pow
#define __sinf ptxlab_fast_sin
#define __cosf ptxlab_fast_cos
#define __tanf ptxlab_fast_tan
#define __sincosf ptxlab_fast_sincos

#ifdef __CUDA_ARCH__
/* CUDA overloads these for float, as <cmath> does the standard ones. */
PTXLAB_DEVICE float rsqrt(float x) { return rsqrtf(x); }
PTXLAB_DEVICE float exp10(float x) { return exp10f(x); }
PTXLAB_DEVICE float sinpi(float x) { return sinpif(x); }
PTXLAB_DEVICE float cospi(float x) { return cospif(x); }
PTXLAB_DEVICE float erfinv(float x) { return erfinvf(x); }
PTXLAB_DEVICE float normcdf(float x) { return normcdff(x); }
PTXLAB_DEVICE void sincos(float x, float *s, float *c) { sincosf(x, s, c); }
#endif
