/* NVRTC cannot read the host's headers. This is the part of them that device code commonly uses. */
#include <stdint.h>

#define __null 0L
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;
typedef long ssize_t;

namespace std {
using ::size_t, ::ptrdiff_t, ::intptr_t, ::uintptr_t, ::int8_t, ::int16_t, ::int32_t, ::int64_t;
using ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::abs, ::isnan, ::isinf, ::isfinite, ::signbit, ::memcpy, ::memset, ::printf, ::malloc, ::free;
using nullptr_t = decltype(nullptr);

template <class T, T v> struct integral_constant {
  using value_type = T;
  static constexpr T value = v;
  constexpr operator T() const { return v; }
};
template <bool v> using bool_constant = integral_constant<bool, v>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class A, class B> constexpr bool is_same_v = false;
template <class A> constexpr bool is_same_v<A, A> = true;
template <class A, class B> struct is_same : bool_constant<is_same_v<A, B>> {};
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool c, class T = void> using enable_if_t = typename enable_if<c, T>::type;
template <bool, class A, class B> struct conditional { using type = A; };
template <class A, class B> struct conditional<false, A, B> { using type = B; };
template <bool c, class A, class B> using conditional_t = typename conditional<c, A, B>::type;
template <class T> struct remove_const { using type = T; };
template <class T> struct remove_const<const T> { using type = T; };
template <class T> using remove_const_t = typename remove_const<T>::type;
template <class T> struct remove_cv : remove_const<T> {};
template <class T> struct remove_cv<volatile T> : remove_const<T> {};
template <class T> using remove_cv_t = typename remove_cv<T>::type;
template <class T> using remove_reference_t = typename ptxlab_value<T>::type;

template <class T, class... Choices> constexpr bool ptxlab_among = (is_same_v<remove_cv_t<T>, Choices> || ...);
#define PTXLAB_TRAIT(name, ...)                                \
  template <class T> constexpr bool name##_v = __VA_ARGS__;    \
  template <class T> struct name : bool_constant<name##_v<T>> {};
PTXLAB_TRAIT(is_floating_point, ptxlab_among<T, float, double>)
PTXLAB_TRAIT(is_unsigned, ptxlab_among<T, bool, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>)
PTXLAB_TRAIT(is_signed, ptxlab_among<T, char, signed char, short, int, long, long long, float, double>)
PTXLAB_TRAIT(is_arithmetic, is_signed_v<T> || is_unsigned_v<T>)
PTXLAB_TRAIT(is_integral, is_arithmetic_v<T> && !is_floating_point_v<T>)
PTXLAB_TRAIT(is_trivially_copyable, __is_trivially_copyable(T))

template <class T> struct numeric_limits {
  static_assert(is_integral_v<T>, "NVRTC_has_no_such_numeric_limits");
  static constexpr bool is_signed = is_signed_v<T>, is_integer = true;
  static constexpr int digits = 8 * sizeof(T) - is_signed;
  static constexpr T max() { return T(~0ull >> (64 - digits)); }
  static constexpr T min() { return is_signed ? -max() - 1 : 0; }
  static constexpr T lowest() { return min(); }
};
#define PTXLAB_LIMITS(T, bits, least, most, step, infinite, nan)      \
  template <> struct numeric_limits<T> {                              \
    static constexpr bool is_signed = true, is_integer = false;       \
    static constexpr int digits = bits;                               \
    static constexpr T min() { return least; }                        \
    static constexpr T max() { return most; }                         \
    static constexpr T lowest() { return -most; }                     \
    static constexpr T epsilon() { return step; }                     \
    static constexpr T infinity() { return infinite; }                \
    static constexpr T quiet_NaN() { return nan; }                    \
  };
/* Those of prelude.h are not constant expressions. */
#undef __builtin_huge_valf
#undef __builtin_huge_val
#undef __builtin_nanf
#define __builtin_huge_valf() __builtin_bit_cast(float, 0x7f800000)
#define __builtin_huge_val() __builtin_bit_cast(double, 0x7ff0000000000000)
#define __builtin_nanf(payload) __builtin_bit_cast(float, 0x7fc00000)
#define __builtin_nan(payload) __builtin_bit_cast(double, 0x7ff8000000000000)
PTXLAB_LIMITS(float, 24, 0x1p-126f, 0x1.fffffep127f, 0x1p-23f, __builtin_huge_valf(), __builtin_nanf(""))
PTXLAB_LIMITS(double, 53, 0x1p-1022, 0x1.fffffffffffffp1023, 0x1p-52, __builtin_huge_val(), __builtin_nan(""))

template <class T> constexpr const T &min(const T &a, const T &b) { return b < a ? b : a; }
template <class T> constexpr const T &max(const T &a, const T &b) { return a < b ? b : a; }
template <class T> constexpr const T &clamp(const T &x, const T &low, const T &high) { return min(max(x, low), high); }
template <class T> constexpr void swap(T &a, T &b) { T old = a; a = b; b = old; }
template <class A, class B> struct pair { A first; B second; };
template <class A, class B> constexpr pair<A, B> make_pair(A a, B b) { return {a, b}; }
template <class T, size_t n> struct array {
  T _M_elems[n];
  constexpr T &operator[](size_t i) { return _M_elems[i]; }
  constexpr const T &operator[](size_t i) const { return _M_elems[i]; }
  constexpr T *data() { return _M_elems; }
  constexpr const T *data() const { return _M_elems; }
  constexpr T *begin() { return data(); }
  constexpr const T *begin() const { return data(); }
  constexpr T *end() { return data() + n; }
  constexpr const T *end() const { return data() + n; }
  constexpr size_t size() const { return n; }
};
}

/* Whether a call of libm with these arguments is in single precision. */
template <class... A> constexpr bool ptxlab_single = (std::ptxlab_among<A, float, float *, int *> && ...);
