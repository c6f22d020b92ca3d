#include <cstdint>

constexpr int LIMBS = 8;

struct U256 {
  uint32_t limb[LIMBS];

  __device__ bool operator>=(const U256 &o) const {
    for (int k = LIMBS - 1; k >= 0; k--)
      if (limb[k] != o.limb[k]) return limb[k] > o.limb[k];
    return true;
  }

  __device__ U256 &operator-=(const U256 &o) {
    int64_t borrow = 0;
    for (int k = 0; k < LIMBS; k++) {
      borrow += int64_t(limb[k]) - o.limb[k];
      limb[k] = uint32_t(borrow);
      borrow >>= 32;
    }
    return *this;
  }
};

// An odd modulus below 2^255, with 2^512 modulo it and minus its inverse modulo 2^32.
struct Modulus {
  U256 value, square;
  uint32_t inverse;
};

// a b / 2^256. It is kept out of line, as such routines are, to hold down the size of its callers.
__device__ __noinline__ U256 product(U256 a, U256 b, const Modulus &modulus) {
  U256 sum = {};
#pragma unroll
  for (int i = 0; i < LIMBS; i++) {
    uint64_t wide = uint64_t(a.limb[0]) * b.limb[i] + sum.limb[0];
    uint32_t factor = uint32_t(wide) * modulus.inverse;
    uint64_t reduced = uint64_t(factor) * modulus.value.limb[0] + uint32_t(wide);
#pragma unroll
    for (int k = 1; k < LIMBS; k++) {
      wide = uint64_t(a.limb[k]) * b.limb[i] + sum.limb[k] + (wide >> 32);
      reduced = uint64_t(factor) * modulus.value.limb[k] + uint32_t(wide) + (reduced >> 32);
      sum.limb[k - 1] = uint32_t(reduced);
    }
    sum.limb[LIMBS - 1] = uint32_t((wide >> 32) + (reduced >> 32));
  }
  if (sum >= modulus.value) sum -= modulus.value;
  return sum;
}

__global__ void modular_power(Modulus modulus, const U256 *bases, U256 *powers, unsigned exponent, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  U256 base = product(bases[i], modulus.square, modulus), power = base;
  for (int bit = 30 - __clz(exponent); bit >= 0; bit--) {
    power = product(power, power, modulus);
    if (exponent >> bit & 1) power = product(power, base, modulus);
  }
  powers[i] = product(power, U256{{1}}, modulus);
}
