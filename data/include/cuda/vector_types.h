/* float4 and its kin, and dim3. Those of two and four members are aligned to their size, up to 16 bytes. */
#if !defined __VECTOR_TYPES_H__ && !defined __CUDACC_RTC__
#define __VECTOR_TYPES_H__

#ifdef __CUDA__
#define PTXLAB_EITHER_SIDE __attribute__((host, device, always_inline)) inline
#else
#define PTXLAB_EITHER_SIDE __attribute__((always_inline)) inline
#endif
#define PTXLAB_VECTOR(name, bytes, ...) typedef struct __attribute__((aligned(bytes))) name { __VA_ARGS__; } name;
#define PTXLAB_MAKE(name, parameters, ...) \
  static PTXLAB_EITHER_SIDE name make_##name parameters { name made = {__VA_ARGS__}; return made; }
#define PTXLAB_VECTORS(name, T)                                           \
  PTXLAB_VECTOR(name##1, sizeof(T), T x)                                  \
  PTXLAB_VECTOR(name##2, 2 * sizeof(T), T x, y)                           \
  PTXLAB_VECTOR(name##3, sizeof(T), T x, y, z)                            \
  PTXLAB_VECTOR(name##4, sizeof(T) < 4 ? 4 * sizeof(T) : 16, T x, y, z, w) \
  PTXLAB_MAKE(name##1, (T x), x)                                          \
  PTXLAB_MAKE(name##2, (T x, T y), x, y)                                  \
  PTXLAB_MAKE(name##3, (T x, T y, T z), x, y, z)                          \
  PTXLAB_MAKE(name##4, (T x, T y, T z, T w), x, y, z, w)
PTXLAB_VECTORS(char, signed char)
PTXLAB_VECTORS(uchar, unsigned char)
PTXLAB_VECTORS(short, short)
PTXLAB_VECTORS(ushort, unsigned short)
PTXLAB_VECTORS(int, int)
PTXLAB_VECTORS(uint, unsigned)
PTXLAB_VECTORS(long, long)
PTXLAB_VECTORS(ulong, unsigned long)
PTXLAB_VECTORS(longlong, long long)
PTXLAB_VECTORS(ulonglong, unsigned long long)
PTXLAB_VECTORS(float, float)
PTXLAB_VECTORS(double, double)

typedef struct dim3 {
  unsigned x, y, z;
#ifdef __cplusplus
  PTXLAB_EITHER_SIDE constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  PTXLAB_EITHER_SIDE constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  PTXLAB_EITHER_SIDE constexpr operator uint3() const { return {x, y, z}; }
#endif
} dim3;

#endif
