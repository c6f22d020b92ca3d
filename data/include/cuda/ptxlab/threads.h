/* A thread's place, barriers and warp intrinsics. clang gets its built-ins, and GCC the inline PTX of ptxlab.h. */

#ifdef __clang__
#define PTXLAB_AXIS(special, axis)                                                               \
  PTXLAB_DEVICE unsigned read_##axis() { return __nvvm_read_ptx_sreg_##special##_##axis(); }     \
  __declspec(property(get = read_##axis)) unsigned axis;
#define PTXLAB_PLACE(name, special)                                                              \
  static constexpr __device__ struct ptxlab_##name {                                             \
    PTXLAB_AXIS(special, x) PTXLAB_AXIS(special, y) PTXLAB_AXIS(special, z)                      \
    __device__ __forceinline__ operator uint3() const { return {x, y, z}; }                      \
    __device__ __forceinline__ operator dim3() const { return {x, y, z}; }                       \
  } name = {};
#else
/* A struct of three values would leave stores to the frame, so each member is an empty object that reads its
 * register when it is used. ptxlab writes `+threadIdx.x` for `threadIdx.x`, which gives it a plain type. */
#define PTXLAB_AXIS(name, special, axis)                                                         \
  struct ptxlab_##name##_##axis {                                                                \
    friend __forceinline__ unsigned operator+(ptxlab_##name##_##axis) {                          \
      unsigned value;                                                                            \
      __asm__("mov.u32 %0, %%" #special "." #axis ";" : "=r"(value));                            \
      return value;                                                                              \
    }                                                                                            \
    __forceinline__ operator unsigned() const { return +*this; }                                 \
  };
#define PTXLAB_PLACE(name, special)                                                              \
  PTXLAB_AXIS(name, special, x) PTXLAB_AXIS(name, special, y) PTXLAB_AXIS(name, special, z)      \
  static constexpr struct ptxlab_##name {                                                        \
    ptxlab_##name##_x x;                                                                         \
    ptxlab_##name##_y y;                                                                         \
    ptxlab_##name##_z z;                                                                         \
    __forceinline__ operator uint3() const { return {+x, +y, +z}; }                              \
    __forceinline__ operator dim3() const { return {+x, +y, +z}; }                               \
  } name = {};

/* What ptxlab rewrites `extern __shared__` and `__launch_bounds__` to use. */
#pragma omp declare target
extern char ptxlab_shared_bytes[1 << 20] __attribute__((aligned(16)));
#pragma omp end declare target
constexpr int ptxlab_pack_bounds(int threads, int blocks = 0, int = 0) { return threads | blocks << 16; }
#endif
static constexpr int warpSize = 32;
PTXLAB_PLACE(threadIdx, tid)
PTXLAB_PLACE(blockIdx, ctaid)
PTXLAB_PLACE(blockDim, ntid)
PTXLAB_PLACE(gridDim, nctaid)

/* The body of a function whose result is `value`: `builtin` in clang, and the rest as inline PTX in GCC. */
#ifdef __clang__
#define PTXLAB_EFFECT(builtin, ...) builtin;
#define PTXLAB_RESULT(T, builtin, ...) return builtin;
#else
#define PTXLAB_EFFECT(builtin, ...) __asm__ volatile(__VA_ARGS__ : "memory");
#define PTXLAB_RESULT(T, builtin, ...) T value; __asm__ volatile(__VA_ARGS__); return value;
/* Not `bar.sync`: GCC may copy a barrier into both arms of a branch, and only this form allows that. */
PTXLAB_DEVICE void __syncthreads() { __asm__ volatile("barrier.sync 0;" ::: "memory"); }
#define __builtin_assume(condition) ((condition) ? (void)0 : __builtin_unreachable())
#endif

PTXLAB_DEVICE void __syncwarp(unsigned mask = ~0u) { PTXLAB_EFFECT(__nvvm_bar_warp_sync(mask), "bar.warp.sync %0;" : : "r"(mask)) }
PTXLAB_DEVICE void __threadfence_block() { PTXLAB_EFFECT(__nvvm_membar_cta(), "membar.cta;" : :) }
PTXLAB_DEVICE void __threadfence() { PTXLAB_EFFECT(__nvvm_membar_gl(), "membar.gl;" : :) }
PTXLAB_DEVICE void __threadfence_system() { PTXLAB_EFFECT(__nvvm_membar_sys(), "membar.sys;" : :) }
PTXLAB_DEVICE __attribute__((noreturn)) void __trap() { __builtin_trap(); }
PTXLAB_DEVICE void __nanosleep(unsigned time) { __asm__ volatile("nanosleep.u32 %0;" : : "r"(time)); }
PTXLAB_DEVICE long long clock64() { PTXLAB_RESULT(long long, __nvvm_read_ptx_sreg_clock64(), "mov.u64 %0, %%clock64;" : "=r"(value)) }
PTXLAB_DEVICE unsigned __activemask() {
  unsigned lanes;
  __asm__ volatile("activemask.b32 %0;" : "=r"(lanes));
  return lanes;
}

#define PTXLAB_IF(operand) "{ .reg .pred p; setp.ne.s32 p, " operand ", 0; "
#define PTXLAB_AS_INTEGER " selp.s32 %0, 1, 0, p; }"
PTXLAB_DEVICE int __syncthreads_count(int c) {
  PTXLAB_RESULT(int, __nvvm_bar0_popc(c), PTXLAB_IF("%1") "barrier.red.popc.u32 %0, 0, p; }" : "=r"(value) : "r"(c) : "memory")
}
#define PTXLAB_BLOCK_VOTE(how)                                                                                   \
  PTXLAB_DEVICE int __syncthreads_##how(int c) {                                                                 \
    PTXLAB_RESULT(int, __nvvm_bar0_##how(c), PTXLAB_IF("%1") "barrier.red." #how ".pred p, 0, p;" PTXLAB_AS_INTEGER \
                  : "=r"(value) : "r"(c) : "memory")                                                             \
  }
PTXLAB_BLOCK_VOTE(and)
PTXLAB_BLOCK_VOTE(or)

PTXLAB_DEVICE unsigned __ballot_sync(unsigned mask, int c) {
  PTXLAB_RESULT(unsigned, __nvvm_vote_ballot_sync(mask, c),
                PTXLAB_IF("%1") "vote.sync.ballot.b32 %0, p, %2; }" : "=r"(value) : "r"(c), "r"(mask))
}
#define PTXLAB_WARP_VOTE(how)                                                                                    \
  PTXLAB_DEVICE int __##how##_sync(unsigned mask, int c) {                                                       \
    PTXLAB_RESULT(int, __nvvm_vote_##how##_sync(mask, c),                                                        \
                  PTXLAB_IF("%1") "vote.sync." #how ".pred p, p, %2;" PTXLAB_AS_INTEGER : "=r"(value) : "r"(c), "r"(mask)) \
  }
PTXLAB_WARP_VOTE(all)
PTXLAB_WARP_VOTE(any)
PTXLAB_WARP_VOTE(uni)

#define PTXLAB_ACROSS_WARP(R, name, T, letter, instruction)                                      \
  PTXLAB_DEVICE R name(unsigned mask, T x) {                                                     \
    R value;                                                                                     \
    __asm__ volatile(instruction " %0, %1, %2;" : "=r"(value) : PTXLAB_REG(letter)(x), "r"(mask)); \
    return value;                                                                                \
  }
PTXLAB_ACROSS_WARP(unsigned, __match_any_sync, int, r, "match.any.sync.b32")
PTXLAB_ACROSS_WARP(unsigned, __match_any_sync, unsigned, r, "match.any.sync.b32")
PTXLAB_ACROSS_WARP(unsigned, __match_any_sync, float, f, "match.any.sync.b32")
PTXLAB_ACROSS_WARP(unsigned, __match_any_sync, long long, l, "match.any.sync.b64")
PTXLAB_ACROSS_WARP(unsigned, __match_any_sync, unsigned long long, l, "match.any.sync.b64")
#define PTXLAB_REDUCE(how)                                                                       \
  PTXLAB_ACROSS_WARP(int, __reduce_##how##_sync, int, r, "redux.sync." #how ".s32")              \
  PTXLAB_ACROSS_WARP(unsigned, __reduce_##how##_sync, unsigned, r, "redux.sync." #how ".u32")
PTXLAB_REDUCE(add)
PTXLAB_REDUCE(min)
PTXLAB_REDUCE(max)
PTXLAB_ACROSS_WARP(unsigned, __reduce_and_sync, unsigned, r, "redux.sync.and.b32")
PTXLAB_ACROSS_WARP(unsigned, __reduce_or_sync, unsigned, r, "redux.sync.or.b32")
PTXLAB_ACROSS_WARP(unsigned, __reduce_xor_sync, unsigned, r, "redux.sync.xor.b32")

/* `last` is the lane of a segment at which a shuffle stops. A 64-bit value travels in two halves. */
#define PTXLAB_SHUFFLE_WORD(name, T, suffix, mode, last, Lane)                                   \
  PTXLAB_DEVICE T name(unsigned mask, T x, Lane lane, int width = 32) {                           \
    int segments = (32 - width) << 8 | last;                                                     \
    PTXLAB_RESULT(T, __nvvm_shfl_sync_##mode##_##suffix(mask, x, lane, segments),                \
                  "shfl.sync." #mode ".b32 %0, %1, %2, %3, %4;" : "=r"(value) : "r"(x), "r"(lane), "ri"(segments), "ri"(mask)) \
  }
#define PTXLAB_SHUFFLE_HALVES(name, T, Lane)                                                     \
  PTXLAB_DEVICE T name(unsigned mask, T x, Lane lane, int width = 32) {                           \
    unsigned long long bits = ptxlab_bits<unsigned long long>(x);                                \
    unsigned low = name(mask, (unsigned)bits, lane, width), high = name(mask, (unsigned)(bits >> 32), lane, width); \
    return ptxlab_bits<T>((unsigned long long)high << 32 | low);                                 \
  }
#define PTXLAB_SHUFFLE_OVERLOADS(name, mode, last, Lane)                                         \
  PTXLAB_SHUFFLE_WORD(name, int, i32, mode, last, Lane)                                          \
  PTXLAB_SHUFFLE_WORD(name, unsigned, i32, mode, last, Lane)                                     \
  PTXLAB_SHUFFLE_WORD(name, float, f32, mode, last, Lane)                                        \
  PTXLAB_SHUFFLE_HALVES(name, long, Lane)                                                        \
  PTXLAB_SHUFFLE_HALVES(name, unsigned long, Lane)                                               \
  PTXLAB_SHUFFLE_HALVES(name, long long, Lane)                                                   \
  PTXLAB_SHUFFLE_HALVES(name, unsigned long long, Lane)                                          \
  PTXLAB_SHUFFLE_HALVES(name, double, Lane)
PTXLAB_SHUFFLE_OVERLOADS(__shfl_sync, idx, 31, int)
PTXLAB_SHUFFLE_OVERLOADS(__shfl_up_sync, up, 0, unsigned)
PTXLAB_SHUFFLE_OVERLOADS(__shfl_down_sync, down, 31, unsigned)
PTXLAB_SHUFFLE_OVERLOADS(__shfl_xor_sync, bfly, 31, int)
