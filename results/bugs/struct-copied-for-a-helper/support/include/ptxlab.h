/* What a benchmark needs beyond plain C. Every compiler gets the same inline PTX from here. */
#ifndef PTXLAB_H
#define PTXLAB_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Each toolchain defines PTXLAB_KERNEL as its own way to mark an entry. */
#define KERNEL PTXLAB_KERNEL
#define NOINLINE __attribute__((noinline))
#ifdef __CUDACC__
#define INLINE static inline __device__ __attribute__((always_inline))
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* One name from two, after macros: PASTE(mix_, ABI) picks a function by a swept value. */
#define PASTE(a, b) PTXLAB_PASTE(a, b)
#define PTXLAB_PASTE(a, b) a##b

/* Constraints for inline PTX, as in `"=" REG_F32(value)`. GCC has one letter for every register. */
#define REG_32 "r"
#if defined __clang__ || defined __CUDACC_RTC__
#define REG_16 "h"
#define REG_64 "l"
#define REG_F32 "f"
#define REG_F64 "d"
#else
#define REG_16 "r"
#define REG_64 "r"
#define REG_F32 "r"
#define REG_F64 "r"
#endif

#define PTXLAB_SPECIAL(name, special)                          \
  INLINE int name(void) {                                      \
    int value;                                                 \
    __asm__("mov.u32 %0, %%" special ";" : "=" REG_32(value)); \
    return value;                                              \
  }
PTXLAB_SPECIAL(thread_id, "tid.x")
PTXLAB_SPECIAL(thread_id_y, "tid.y")
PTXLAB_SPECIAL(thread_id_z, "tid.z")
PTXLAB_SPECIAL(block_id, "ctaid.x")
PTXLAB_SPECIAL(block_id_y, "ctaid.y")
PTXLAB_SPECIAL(block_id_z, "ctaid.z")
PTXLAB_SPECIAL(block_size, "ntid.x")
PTXLAB_SPECIAL(block_size_y, "ntid.y")
PTXLAB_SPECIAL(block_size_z, "ntid.z")
PTXLAB_SPECIAL(grid_size, "nctaid.x")
PTXLAB_SPECIAL(grid_size_y, "nctaid.y")
PTXLAB_SPECIAL(grid_size_z, "nctaid.z")
PTXLAB_SPECIAL(lane_id, "laneid")

INLINE int global_id(void) { return block_id() * block_size() + thread_id(); }
INLINE int global_id_y(void) { return block_id_y() * block_size_y() + thread_id_y(); }
INLINE int global_id_z(void) { return block_id_z() * block_size_z() + thread_id_z(); }
INLINE int global_size(void) { return grid_size() * block_size(); }

/* Inside a function: `name` points to `count` elements of shared memory, or with DYNAMIC_SHARED to the start of
 * the bytes that the launch asks for. Each compiler gets its own kind of shared variable. */
#define SHARED(type, name, count)                                                              \
  enum { ptxlab_count_##name = PTXLAB_COUNT(count) }; /* an enum may use a const variable */   \
  PTXLAB_STATIC_SHARED PTXLAB_TYPE(type) ptxlab_shared_##name[ptxlab_count_##name]             \
    PTXLAB_ALIGNED(type);                                                                      \
  PTXLAB_TYPE(type) *name = (PTXLAB_TYPE(type) *)ptxlab_shared_##name
#define DYNAMIC_SHARED(type, name)                                                             \
  extern PTXLAB_SPACE char ptxlab_shared_[PTXLAB_ANY_SIZE] PTXLAB_ALIGNED(type);               \
  PTXLAB_TYPE(type) *name = (PTXLAB_TYPE(type) *)ptxlab_shared_
#define PTXLAB_ALIGNED(type) __attribute__((aligned(__alignof__(type) > 16 ? __alignof__(type) : 16)))
#ifndef PTXLAB_COUNT /* ptxlab defines it where it only reads signatures */
#define PTXLAB_COUNT(count) (count)
#endif

#ifdef __CUDACC_RTC__
#define PTXLAB_TYPE(T) typename ptxlab_value<T>::type
#define PTXLAB_SPACE __shared__
#define PTXLAB_STATIC_SHARED __shared__
#define PTXLAB_ANY_SIZE
#elif defined __CUDA__ /* clang, on a CUDA source */
#define PTXLAB_TYPE(T) __typeof__(T)
#define PTXLAB_SPACE __shared__
#define PTXLAB_STATIC_SHARED __shared__
#define PTXLAB_ANY_SIZE
#elif defined __clang__
#define PTXLAB_TYPE(T) __typeof__(T)
#define PTXLAB_SPACE __attribute__((address_space(3)))
#define PTXLAB_STATIC_SHARED static __attribute__((loader_uninitialized)) PTXLAB_SPACE
#define PTXLAB_ANY_SIZE
#else
#define PTXLAB_TYPE(T) __typeof__(T)
#ifdef __nvptx__
#define PTXLAB_SPACE __attribute__((shared))
#else /* The offload route's host has no such attribute, so ptxlab moves these variables in the PTX. */
#define PTXLAB_SPACE
#endif
/* Without `used`, GCC takes a call to a function that waits at a barrier to leave the array unchanged. */
#define PTXLAB_STATIC_SHARED static __attribute__((used)) PTXLAB_SPACE
#define PTXLAB_ANY_SIZE 1 << 20
#endif

/* Not `bar.sync`: GCC may copy a barrier into both arms of a branch, and only this form allows that. */
INLINE void barrier(void) { __asm__ volatile("barrier.sync 0;" ::: "memory"); }
INLINE void fence(void) { __asm__ volatile("membar.gl;" ::: "memory"); }

/* GCC emits plain loads and stores for C's volatile and relaxed atomics, and ptxas may then drop them. */
#define PTXLAB_ATOMIC(name, type, reg, operation)                                              \
  INLINE type name(type *address, type value) {                                                \
    type old;                                                                                  \
    __asm__ volatile("atom." operation " %0, [%1], %2;"                                        \
                     : "=" reg(old) : REG_64(address), reg(value) : "memory");                 \
    return old;                                                                                \
  }
PTXLAB_ATOMIC(atomic_add, int, REG_32, "add.s32")
PTXLAB_ATOMIC(atomic_min, int, REG_32, "min.s32")
PTXLAB_ATOMIC(atomic_max, int, REG_32, "max.s32")
PTXLAB_ATOMIC(atomic_exchange, int, REG_32, "exch.b32")
PTXLAB_ATOMIC(atomic_add_float, float, REG_F32, "add.f32")

INLINE int atomic_cas(int *address, int expected, int value) {
  int old;
  __asm__ volatile("atom.cas.b32 %0, [%1], %2, %3;"
                   : "=" REG_32(old) : REG_64(address), REG_32(expected), REG_32(value) : "memory");
  return old;
}
INLINE int load_volatile(const int *address) {
  int value;
  __asm__ volatile("ld.volatile.u32 %0, [%1];" : "=" REG_32(value) : REG_64(address) : "memory");
  return value;
}
INLINE void store_volatile(int *address, int value) {
  __asm__ volatile("st.volatile.u32 [%0], %1;" : : REG_64(address), REG_32(value) : "memory");
}

/* All 32 lanes of a warp must take part in these. */
#define PTXLAB_SHUFFLE(name, type, reg, mode, clamp)                                           \
  INLINE type name(type value, int lane) {                                                     \
    type result;                                                                               \
    __asm__ volatile("shfl.sync." mode ".b32 %0, %1, %2, " clamp ", 0xffffffff;"               \
                     : "=" reg(result) : reg(value), REG_32(lane));                            \
    return result;                                                                             \
  }
#define PTXLAB_SHUFFLES(name, mode, clamp)       \
  PTXLAB_SHUFFLE(name, int, REG_32, mode, clamp) \
  PTXLAB_SHUFFLE(name##_float, float, REG_F32, mode, clamp)
PTXLAB_SHUFFLES(shuffle, "idx", "31")
PTXLAB_SHUFFLES(shuffle_up, "up", "0")
PTXLAB_SHUFFLES(shuffle_down, "down", "31")
PTXLAB_SHUFFLES(shuffle_xor, "bfly", "31")

INLINE unsigned ballot(int condition) {
  unsigned lanes;
  __asm__ volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }"
                   : "=" REG_32(lanes) : REG_32(condition));
  return lanes;
}

#endif
