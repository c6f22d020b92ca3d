/* What GCC expects of libgcc and clang of compiler-rt. Each compiler builds this for itself, as it would those,
 * because they pass 128-bit and complex values in different ways. The linker turns runtime_ into two
 * underscores: under their real names, these would be built-ins that lto1 cannot read. */
typedef unsigned long u64;
typedef __int128 i128;
typedef unsigned __int128 u128;

#ifdef __clang__
#define REG_64 "l"
#else
#define REG_64 "r"
#endif

static inline int ones(u64 x) {
  int count;
  __asm__("popc.b64 %0, %1;" : "=r"(count) : REG_64(x));
  return count;
}
static inline int leading_zeros(u64 x) {
  int count;
  __asm__("clz.b64 %0, %1;" : "=r"(count) : REG_64(x));
  return count;
}
static inline unsigned swapped(unsigned x) {
  __asm__("prmt.b32 %0, %1, 0, 0x0123;" : "=r"(x) : "r"(x));
  return x;
}

int runtime_popcountdi2(u64 x) { return ones(x); }
int runtime_paritydi2(u64 x) { return ones(x) & 1; }
int runtime_clzdi2(u64 x) { return leading_zeros(x); }
int runtime_ctzdi2(u64 x) { return ones(~x & (x - 1)); }
int runtime_ffsdi2(u64 x) { return x ? ones(x ^ (x - 1)) : 0; }
int runtime_clrsbdi2(long x) { return leading_zeros(x < 0 ? ~x : x) - 1; }
int runtime_bswapsi2(int x) { return swapped(x); }
long runtime_bswapdi2(long x) { return (u64)swapped(x) << 32 | swapped(x >> 32); }

i128 runtime_multi3(i128 a, i128 b) {
  u64 a_low = a, b_low = b, high;
  __asm__("mul.hi.u64 %0, %1, %2;" : "=" REG_64(high) : REG_64(a_low), REG_64(b_low));
  high += a_low * (u64)(b >> 64) + (u64)(a >> 64) * b_low;
  return (u128)high << 64 | a_low * b_low;
}

static inline int width(u128 x) { return x >> 64 ? 128 - leading_zeros(x >> 64) : 64 - leading_zeros(x); }
static inline u128 magnitude(i128 x) { return x < 0 ? -(u128)x : (u128)x; }

/* Long division, one step for each bit that the quotient can have. */
u128 runtime_udivmodti4(u128 a, u128 b, u128 *remainder) {
  u128 quotient = 0;
  for (int shift = width(a) - width(b); shift >= 0; shift--) {
    quotient <<= 1;
    if (a >= b << shift) a -= b << shift, quotient |= 1;
  }
  if (remainder) *remainder = a;
  return quotient;
}
i128 runtime_divmodti4(i128 a, i128 b, i128 *remainder) {
  u128 left, quotient = runtime_udivmodti4(magnitude(a), magnitude(b), &left);
  if (remainder) *remainder = a < 0 ? -left : left;
  return (a < 0) != (b < 0) ? -quotient : quotient;
}
u128 runtime_udivti3(u128 a, u128 b) { return runtime_udivmodti4(a, b, 0); }
i128 runtime_divti3(i128 a, i128 b) { return runtime_divmodti4(a, b, 0); }
u128 runtime_umodti3(u128 a, u128 b) { return runtime_udivmodti4(a, b, &a), a; }
i128 runtime_modti3(i128 a, i128 b) { return runtime_divmodti4(a, b, &a), a; }

/* (a + bi) times or over (c + di). C wants an infinity where the plain formulas turn one into two NaNs, so then
 * they are applied again to the operands' directions. */
#define FLOATING(T, f, multiply, divide, power)                                                        \
  static inline T direction##f(T part, int infinite) {                                                 \
    return __builtin_copysign##f(infinite ? !!__builtin_isinf(part) : part == part ? part : 0, part);  \
  }                                                                                                    \
  static inline int infinite##f(T x, T y) { return __builtin_isinf(x) || __builtin_isinf(y); }         \
  _Complex T multiply(T a, T b, T c, T d) {                                                            \
    T x = a * c - b * d, y = a * d + b * c;                                                            \
    int left = infinite##f(a, b), right = infinite##f(c, d);                                           \
    if (x != x && y != y && (left || right || infinite##f(a * c, b * d) || infinite##f(a * d, b * c))) { \
      a = direction##f(a, left), b = direction##f(b, left);                                            \
      c = direction##f(c, right), d = direction##f(d, right);                                          \
      x = __builtin_inf##f() * (a * c - b * d), y = __builtin_inf##f() * (a * d + b * c);              \
    }                                                                                                  \
    return __builtin_complex(x, y);                                                                    \
  }                                                                                                    \
  _Complex T divide(T a, T b, T c, T d) {                                                              \
    int steep = __builtin_fabs##f(c) < __builtin_fabs##f(d);                                           \
    T ratio = steep ? c / d : d / c, scale = steep ? c * ratio + d : d * ratio + c;                    \
    T x = (steep ? a * ratio + b : b * ratio + a) / scale, y = (steep ? b * ratio - a : b - a * ratio) / scale; \
    int left = infinite##f(a, b), right = infinite##f(c, d);                                           \
    if (x != x && y != y && c == 0 && d == 0) {                                                        \
      x = a / c, y = b / c;                                                                            \
    } else if (x != x && y != y && (left ? !right && c == c && d == d : right && a == a && b == b)) {  \
      a = direction##f(a, left), b = direction##f(b, left);                                            \
      c = direction##f(c, right), d = direction##f(d, right);                                          \
      scale = left ? __builtin_inf##f() : 0;                                                           \
      x = scale * (a * c + b * d), y = scale * (b * c - a * d);                                        \
    }                                                                                                  \
    return __builtin_complex(x, y);                                                                    \
  }                                                                                                    \
  T power(T base, int exponent) {                                                                      \
    T product = 1;                                                                                     \
    for (unsigned n = exponent < 0 ? -(unsigned)exponent : exponent; n; n >>= 1, base *= base)         \
      if (n & 1) product *= base;                                                                      \
    return exponent < 0 ? 1 / product : product;                                                       \
  }
FLOATING(float, f, runtime_mulsc3, runtime_divsc3, runtime_powisf2)
FLOATING(double, , runtime_muldc3, runtime_divdc3, runtime_powidf2)
