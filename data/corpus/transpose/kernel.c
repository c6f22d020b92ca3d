#include <ptxlab.h>

enum { TILE = 32, PITCH = TILE + 1, ROWS = 8 }; /* the odd pitch avoids bank conflicts */

/* A 32-bit address in shared memory, as libraries make one for ldmatrix and cp.async. */
INLINE uint32_t shared_address(const void *pointer) {
  uint32_t address;
  __asm__("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }"
          : "=" REG_32(address) : REG_64(pointer));
  return address;
}
INLINE void store_shared(uint32_t address, float value) {
  __asm__ volatile("st.shared.f32 [%0], %1;" : : REG_32(address), REG_F32(value) : "memory");
}
INLINE float load_shared(uint32_t address) {
  float value;
  __asm__ volatile("ld.shared.f32 %0, [%1];" : "=" REG_F32(value) : REG_32(address) : "memory");
  return value;
}

KERNEL void transpose(const float *matrix, float *out, int width, int height) {
  SHARED(float, tile, TILE * PITCH);
  int x = thread_id(), left = block_id() * TILE, top = block_id_y() * TILE;
  for (int y = thread_id_y(); y < TILE; y += ROWS)
    if (left + x < width && top + y < height)
      store_shared(shared_address(&tile[y * PITCH + x]), matrix[(top + y) * width + left + x]);
  barrier();
  for (int y = thread_id_y(); y < TILE; y += ROWS)
    if (top + x < height && left + y < width)
      out[(left + y) * height + top + x] = load_shared(shared_address(&tile[x * PITCH + y]));
}
