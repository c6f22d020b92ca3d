/* Complex multiplication and division, which clang expects of compiler-rt. Each release builds this for itself.
 * The linker turns runtime_ into two underscores: under their real names, these would be built-ins. */

/* (a + bi) times or over (c + di). C wants an infinity where the plain formulas turn one into two NaNs, so then
 * they are applied again to the operands' directions. */
#define FLOATING(T, f, multiply, divide)                                                               \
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
  }
FLOATING(float, f, runtime_mulsc3, runtime_divsc3)
FLOATING(double, , runtime_muldc3, runtime_divdc3)
