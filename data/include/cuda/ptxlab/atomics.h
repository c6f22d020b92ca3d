/* Atomics, and loads and stores with a hint for the cache. */

/* `builtin` is clang's, which takes a `Word`. The forms for a block and for the system are inline PTX everywhere. */
#define PTXLAB_ATOM(T, letter, text, operands, ...)                                                      \
  T old;                                                                                                 \
  __asm__ volatile("atom" text " %0, [%1], " operands ";"                                                \
                   : "=" PTXLAB_REG(letter)(old) : PTXLAB_REG(l)(address), __VA_ARGS__ : "memory");      \
  return old;
#ifdef __clang__
#define PTXLAB_OWN_ATOM(builtin, ...) return builtin;
#else
#define PTXLAB_OWN_ATOM(builtin, ...) PTXLAB_ATOM(__VA_ARGS__)
#endif
#define PTXLAB_UPDATE(name, T, letter, text, builtin, Word)                                              \
  PTXLAB_DEVICE T name(T *address, T x) {                                                                \
    PTXLAB_OWN_ATOM(ptxlab_bits<T>(__nvvm_atom_##builtin((Word *)address, ptxlab_bits<Word>(x))),        \
                    T, letter, text, "%2", PTXLAB_REG(letter)(x))                                        \
  }                                                                                                      \
  PTXLAB_DEVICE T name##_block(T *address, T x) { PTXLAB_ATOM(T, letter, ".cta" text, "%2", PTXLAB_REG(letter)(x)) } \
  PTXLAB_DEVICE T name##_system(T *address, T x) { PTXLAB_ATOM(T, letter, ".sys" text, "%2", PTXLAB_REG(letter)(x)) }
#define PTXLAB_UPDATES(name, text, builtin)                                                              \
  PTXLAB_UPDATE(name, int, r, text "32", builtin##_gen_i, int)                                           \
  PTXLAB_UPDATE(name, unsigned, r, text "32", builtin##_gen_i, int)                                      \
  PTXLAB_UPDATE(name, unsigned long long, l, text "64", builtin##_gen_ll, long long)
#define PTXLAB_EXTREMES(name, how)                                                                       \
  PTXLAB_UPDATE(name, int, r, "." #how ".s32", how##_gen_i, int)                                         \
  PTXLAB_UPDATE(name, unsigned, r, "." #how ".u32", how##_gen_ui, unsigned)                              \
  PTXLAB_UPDATE(name, long long, l, "." #how ".s64", how##_gen_ll, long long)                            \
  PTXLAB_UPDATE(name, unsigned long long, l, "." #how ".u64", how##_gen_ull, unsigned long long)
PTXLAB_UPDATES(atomicAdd, ".add.u", add)
PTXLAB_UPDATE(atomicAdd, float, f, ".add.f32", add_gen_f, float)
PTXLAB_UPDATE(atomicAdd, double, d, ".add.f64", add_gen_d, double)
PTXLAB_UPDATES(atomicExch, ".exch.b", xchg)
PTXLAB_UPDATE(atomicExch, float, f, ".exch.b32", xchg_gen_i, int)
PTXLAB_UPDATES(atomicAnd, ".and.b", and)
PTXLAB_UPDATES(atomicOr, ".or.b", or)
PTXLAB_UPDATES(atomicXor, ".xor.b", xor)
PTXLAB_EXTREMES(atomicMin, min)
PTXLAB_EXTREMES(atomicMax, max)
PTXLAB_UPDATE(atomicInc, unsigned, r, ".inc.u32", inc_gen_ui, unsigned)
PTXLAB_UPDATE(atomicDec, unsigned, r, ".dec.u32", dec_gen_ui, unsigned)
PTXLAB_DEVICE int atomicSub(int *address, int x) { return atomicAdd(address, (int)-(unsigned)x); }
PTXLAB_DEVICE unsigned atomicSub(unsigned *address, unsigned x) { return atomicAdd(address, -x); }

#define PTXLAB_SWAP(T, letter, text, builtin, Word)                                                      \
  PTXLAB_DEVICE T atomicCAS(T *address, T expected, T x) {                                               \
    PTXLAB_OWN_ATOM(__nvvm_atom_cas_gen_##builtin((Word *)address, expected, x),                         \
                    T, letter, text, "%2, %3", PTXLAB_REG(letter)(expected), PTXLAB_REG(letter)(x))      \
  }
PTXLAB_SWAP(int, r, ".cas.b32", i, int)
PTXLAB_SWAP(unsigned, r, ".cas.b32", i, int)
PTXLAB_SWAP(unsigned long long, l, ".cas.b64", ll, long long)
PTXLAB_DEVICE unsigned short atomicCAS(unsigned short *address, unsigned short expected, unsigned short x) {
  PTXLAB_ATOM(unsigned short, h, ".cas.b16", "%2, %3", PTXLAB_REG(h)(expected), PTXLAB_REG(h)(x))
}

/* One access of 1, 2, 4, 8 or 16 bytes, whatever the type. Only `__ldg` promises that the memory does not change. */
#define PTXLAB_LOAD_AS(Word, letter, qualifier, text, ...)                                               \
  Word word;                                                                                             \
  __asm__ qualifier("ld.global." text " %0, [%1];" : "=" PTXLAB_REG(letter)(word) : PTXLAB_REG(l)(address) __VA_ARGS__);
#define PTXLAB_LOAD(name, hint, qualifier, ...)                                                          \
  template <class T> PTXLAB_DEVICE T name(const T *address) {                                            \
    static_assert(sizeof(T) <= 16 && !(sizeof(T) & (sizeof(T) - 1)), #name " takes 1, 2, 4, 8 or 16 bytes"); \
    if constexpr (sizeof(T) == 1) {                                                                      \
      PTXLAB_LOAD_AS(unsigned short, h, qualifier, hint ".u8", __VA_ARGS__) return ptxlab_bits<T>((char)word); \
    } else if constexpr (sizeof(T) == 2) {                                                               \
      PTXLAB_LOAD_AS(unsigned short, h, qualifier, hint ".b16", __VA_ARGS__) return ptxlab_bits<T>(word); \
    } else if constexpr (sizeof(T) == 4) {                                                               \
      PTXLAB_LOAD_AS(unsigned, r, qualifier, hint ".b32", __VA_ARGS__) return ptxlab_bits<T>(word);      \
    } else if constexpr (sizeof(T) == 8) {                                                               \
      PTXLAB_LOAD_AS(unsigned long long, l, qualifier, hint ".b64", __VA_ARGS__) return ptxlab_bits<T>(word); \
    } else {                                                                                             \
      uint4 words;                                                                                       \
      __asm__ qualifier("ld.global." hint ".v4.b32 {%0, %1, %2, %3}, [%4];"                              \
                        : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w) : PTXLAB_REG(l)(address) __VA_ARGS__); \
      return ptxlab_bits<T>(words);                                                                      \
    }                                                                                                    \
  }
PTXLAB_LOAD(__ldg, "nc", )
PTXLAB_LOAD(__ldca, "ca", volatile, : "memory")
PTXLAB_LOAD(__ldcg, "cg", volatile, : "memory")
PTXLAB_LOAD(__ldcs, "cs", volatile, : "memory")
PTXLAB_LOAD(__ldlu, "lu", volatile, : "memory")
PTXLAB_LOAD(__ldcv, "cv", volatile, : "memory")
#ifdef __clang__
PTXLAB_DEVICE int __ldg(const int *address) { return __nvvm_ldg_i(address); }
PTXLAB_DEVICE unsigned __ldg(const unsigned *address) { return __nvvm_ldg_ui(address); }
PTXLAB_DEVICE float __ldg(const float *address) { return __nvvm_ldg_f(address); }
PTXLAB_DEVICE double __ldg(const double *address) { return __nvvm_ldg_d(address); }
#endif

#define PTXLAB_STORE_AS(letter, text, word) \
  __asm__ volatile("st.global." text " [%0], %1;" : : PTXLAB_REG(l)(address), PTXLAB_REG(letter)(word) : "memory");
#define PTXLAB_STORE(name, hint)                                                                         \
  template <class T> PTXLAB_DEVICE void name(T *address, decltype(T()) x) {                              \
    if constexpr (sizeof(T) == 1) {                                                                      \
      PTXLAB_STORE_AS(h, hint ".u8", (unsigned short)ptxlab_bits<char>(x))                               \
    } else if constexpr (sizeof(T) == 2) {                                                               \
      PTXLAB_STORE_AS(h, hint ".b16", ptxlab_bits<unsigned short>(x))                                    \
    } else if constexpr (sizeof(T) == 4) {                                                               \
      PTXLAB_STORE_AS(r, hint ".b32", ptxlab_bits<unsigned>(x))                                          \
    } else if constexpr (sizeof(T) == 8) {                                                               \
      PTXLAB_STORE_AS(l, hint ".b64", ptxlab_bits<unsigned long long>(x))                                \
    } else {                                                                                             \
      uint4 words = ptxlab_bits<uint4>(x);                                                               \
      __asm__ volatile("st.global." hint ".v4.b32 [%0], {%1, %2, %3, %4};"                               \
                       : : PTXLAB_REG(l)(address), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w) : "memory"); \
    }                                                                                                    \
  }
PTXLAB_STORE(__stwb, "wb")
PTXLAB_STORE(__stcg, "cg")
PTXLAB_STORE(__stcs, "cs")
PTXLAB_STORE(__stwt, "wt")

PTXLAB_DEVICE size_t __cvta_generic_to_shared(const void *address) {
  size_t offset;
  __asm__("cvta.to.shared.u64 %0, %1;" : "=" PTXLAB_REG(l)(offset) : PTXLAB_REG(l)(address));
  return offset;
}
