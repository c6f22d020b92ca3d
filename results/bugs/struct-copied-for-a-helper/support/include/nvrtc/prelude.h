/* Read before the source under NVRTC: C's keywords and GCC's built-ins in CUDA C++, and the aggregate modes. */
#define restrict __restrict__
#define _Bool bool
#define _Alignas(x) alignas(x)
#define _Alignof(x) alignof(x)
#define _Static_assert static_assert
#define __asm__ asm
#define __volatile__ volatile
#define __extension__
#define register
#define typeof __typeof__
#define __typeof__(expression) typename ptxlab_value<decltype(expression)>::type
#define vector_size(bytes) aligned(NVRTC_has_no_vector_types) /* which it would silently ignore */
#define __builtin_offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))

#define __builtin_popcount(x) __popc(x)
#define __builtin_popcountl(x) __popcll(x)
#define __builtin_popcountll(x) __popcll(x)
#define __builtin_clz(x) __clz(x)
#define __builtin_clzl(x) __clzll(x)
#define __builtin_clzll(x) __clzll(x)
#define __builtin_ctz(x) __clz(__brev(x))
#define __builtin_ctzl(x) __clzll(__brevll(x))
#define __builtin_ctzll(x) __clzll(__brevll(x))
#define __builtin_ffs(x) __ffs(x)
#define __builtin_ffsll(x) __ffsll(x)
#define __builtin_bswap32(x) __byte_perm(x, 0, 0x0123)
#define __builtin_abs(x) ::abs((int)(x))
#define __builtin_trap() __trap()
#define __builtin_memcpy ::memcpy
#define __builtin_memset ::memset
#define __builtin_huge_valf() __int_as_float(0x7f800000)
#define __builtin_huge_val() __longlong_as_double(0x7ff0000000000000)
#define __builtin_inff() __builtin_huge_valf()
#define __builtin_inf() __builtin_huge_val()
#define __builtin_nanf(payload) __int_as_float(0x7fc00000)
#define __builtin_sqrtf ::sqrtf
#define __builtin_sqrt ::sqrt
#define __builtin_fabsf ::fabsf
#define __builtin_fabs ::fabs
#define __builtin_fmaf ::fmaf
#define __builtin_fma ::fma
#define __builtin_fminf ::fminf
#define __builtin_fmaxf ::fmaxf
#define __builtin_floorf ::floorf
#define __builtin_copysignf ::copysignf

template <class T> struct ptxlab_value { typedef T type; };
template <class T> struct ptxlab_value<T &> { typedef T type; };

/* byref: a grid constant must be const, though the source may hand its address to a plain pointer. */
template <class T> __forceinline__ T &ptxlab_in_place(const T &parameter) { return const_cast<T &>(parameter); }

/* copy: word by word, as for the other toolchains. */
template <int bytes> struct ptxlab_word { typedef unsigned long long type; };
template <> struct ptxlab_word<1> { typedef unsigned char type; };
template <> struct ptxlab_word<2> { typedef unsigned short type; };
template <> struct ptxlab_word<4> { typedef unsigned type; };

template <class T> struct ptxlab_copy {
  typedef typename ptxlab_word<alignof(T)>::type Word;
  enum { count = sizeof(T) / sizeof(Word) };
  alignas(T) Word words[count];

  __forceinline__ ptxlab_copy(const T &parameter) {
#pragma unroll
    for (int i = 0; i < count; i++) words[i] = ((const Word *)&parameter)[i];
  }
  __forceinline__ T &value() { return *(T *)words; }
};
#define PTXLAB_COPY(name, parameter) \
  ptxlab_copy parameter##_copy(parameter); auto &name = parameter##_copy.value()
