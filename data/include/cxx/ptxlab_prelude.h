/* Read before a kernel in C++ or CUDA. The standard headers are the host's, so that host code can stay in the
 * file. This gives the functions that device code may call their meaning on the device, before they are declared. */
#pragma GCC system_header

/* <iostream> would otherwise define an object with a constructor, which no device runs. */
#define __ioinit __ioinit()
/* A newer <iostream> writes an ELF directive instead, and clang takes nvptx for an ELF target. */
#if defined __NVPTX__ && !defined __CUDA__
#undef __ELF__
#endif

#if defined __CUDACC_RTC__
/* NVRTC declares all of libm by itself, so ptxlab renames the calls in the source: exp becomes ptxlab_exp. */
#define PTXLAB_ANYWHERE
#define PTXLAB_OVERRIDE static inline __attribute__((always_inline))
#define PTXLAB_NOEXCEPT
#elif defined __CUDA__
/* In clang's CUDA, a device function may overload a host function. */
#define PTXLAB_ANYWHERE __attribute__((host, device))
#define PTXLAB_OVERRIDE static inline __attribute__((device, always_inline))
#define PTXLAB_NOEXCEPT
#else
#define PTXLAB_ANYWHERE
#define PTXLAB_OVERRIDE extern "C" inline __attribute__((gnu_inline, always_inline))
#define PTXLAB_NOEXCEPT noexcept
#endif

#define PTXLAB_ROUTINE(result, name, parameters, arguments, attributes, how) \
  PTXLAB_##how##_ROUTINE(result, name, parameters, arguments, attributes)
#ifdef __CUDACC_RTC__
#define PTXLAB_NATIVE_ROUTINE(result, name, parameters, arguments, attributes) namespace std { using ::name; }
#define PTXLAB_CALLED_ROUTINE(result, name, parameters, arguments, attributes)       \
  extern "C" result libm_##name parameters attributes;                               \
  PTXLAB_OVERRIDE result ptxlab_##name parameters { return libm_##name arguments; }
#else
#ifdef __CUDA__
#define PTXLAB_NATIVE_ROUTINE(result, name, parameters, arguments, attributes) \
  PTXLAB_OVERRIDE result name parameters { return __builtin_##name arguments; }
#else
#define PTXLAB_NATIVE_ROUTINE(result, name, parameters, arguments, attributes)
#endif
#define PTXLAB_CALLED_ROUTINE(result, name, parameters, arguments, attributes)       \
  extern "C" PTXLAB_ANYWHERE result libm_##name parameters noexcept attributes;      \
  PTXLAB_OVERRIDE result name parameters PTXLAB_NOEXCEPT { return libm_##name arguments; }
#endif
#include "../libm/common.h"
#include "../libm/cuda.h"

#ifdef __CUDACC_RTC__
/* What <cmath> adds: the name without its `f` serves float too, and integers count as double. */
#undef PTXLAB_MATH
#define PTXLAB_MATH(shape, name, how) PTXLAB_##how##_OVERLOADS(name)
#define PTXLAB_NATIVE_OVERLOADS(name)
#define PTXLAB_CALLED_OVERLOADS(name)                                                                        \
  template <class... A, class = typename std::enable_if<ptxlab_single<A...>>::type>                          \
  PTXLAB_OVERRIDE auto ptxlab_##name(A... a) { return ptxlab_##name##f(a...); }                              \
  namespace std { using ::ptxlab_##name; using ::ptxlab_##name##f; }
#include "../libm/common.h"
#include "../libm/cuda.h"
#else
#include "builtins.h"
#endif

#ifndef __CUDACC_RTC__
extern "C" PTXLAB_ANYWHERE void __assertfail(const char *, const char *, unsigned, const char *, __SIZE_TYPE__) noexcept;
#endif
PTXLAB_OVERRIDE __attribute__((noreturn)) void __assert_fail(const char *condition, const char *file, unsigned line,
                                                             const char *function) PTXLAB_NOEXCEPT {
  __assertfail(condition, file, line, function, 1);
  __builtin_trap();
}

#ifdef __CUDA__
extern "C" {
__attribute__((device)) int printf(const char *, ...);
__attribute__((device)) void *malloc(__SIZE_TYPE__) noexcept;
__attribute__((device)) void free(void *) noexcept;
}
PTXLAB_OVERRIDE void *memcpy(void *to, const void *from, __SIZE_TYPE__ n) { return __builtin_memcpy(to, from, n); }
PTXLAB_OVERRIDE void *memset(void *to, int byte, __SIZE_TYPE__ n) { return __builtin_memset(to, byte, n); }
PTXLAB_OVERRIDE int abs(int x) { return __builtin_abs(x); }
PTXLAB_OVERRIDE long abs(long x) { return __builtin_labs(x); }
PTXLAB_OVERRIDE long long abs(long long x) { return __builtin_llabs(x); }
PTXLAB_OVERRIDE long labs(long x) { return __builtin_labs(x); }
PTXLAB_OVERRIDE long long llabs(long long x) { return __builtin_llabs(x); }
#endif

#if defined __CUDACC__ && !defined __clang__ && !defined __CUDACC_RTC__
/* CUDA's `new` and `delete` use the device's heap. clang and NVRTC bring their own. */
#define PTXLAB_HEAP(brackets)                                                                              \
  PTXLAB_OPERATOR void *operator new brackets(__SIZE_TYPE__ n) { return __builtin_malloc(n ? n : 1); }     \
  PTXLAB_OPERATOR void operator delete brackets(void *p) noexcept { __builtin_free(p); }                   \
  PTXLAB_OPERATOR void operator delete brackets(void *p, __SIZE_TYPE__) noexcept { __builtin_free(p); }
#define PTXLAB_OPERATOR extern inline __attribute__((gnu_inline, always_inline))
PTXLAB_HEAP()
PTXLAB_HEAP([])
PTXLAB_OVERRIDE __attribute__((noreturn)) void __cxa_throw_bad_array_new_length() { __builtin_trap(); }
/* The host's printf may throw, and nvptx could not run a destructor on the way out. */
extern "C" int printf(const char *, ...) __attribute__((nothrow));
#endif
