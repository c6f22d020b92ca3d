#include <cstdint>

// Arithmetic modulo an odd number, on residues that are scaled by 2^64.
class Montgomery {
  uint64_t modulus, inverse, unit, square;

 public:
  __device__ explicit Montgomery(uint64_t n) : modulus(n), inverse(n), unit(-n % n), square(unit) {
    for (int i = 0; i < 5; i++) inverse *= 2 - n * inverse;
    square = add(square, square);
    for (int i = 0; i < 6; i++) square = multiply(square, square);
  }

  __device__ uint64_t one() const { return unit; }
  __device__ uint64_t minus_one() const { return modulus - unit; }
  __device__ uint64_t enter(uint64_t a) const { return multiply(a, square); }
  __device__ uint64_t add(uint64_t a, uint64_t b) const { return a >= modulus - b ? a - (modulus - b) : a + b; }

  __device__ uint64_t multiply(uint64_t a, uint64_t b) const {
    uint64_t high = __umul64hi(a, b), excess = __umul64hi(a * b * inverse, modulus);
    return high < excess ? high - excess + modulus : high - excess;
  }

  __device__ uint64_t power(uint64_t base, uint64_t exponent) const {
    uint64_t result = unit;
    for (; exponent; exponent >>= 1) {
      if (exponent & 1) result = multiply(result, base);
      base = multiply(base, base);
    }
    return result;
  }
};

__device__ bool is_witness(const Montgomery &ring, uint64_t base, uint64_t odd, int twos) {
  uint64_t x = ring.power(ring.enter(base), odd);
  if (x == ring.one()) return false;
  for (int i = 0; i < twos; i++) {
    if (x == ring.minus_one()) return false;
    x = ring.multiply(x, x);
  }
  return true;
}

// These bases decide every number below 3.4e14.
__device__ bool is_prime(uint64_t n) {
  const unsigned bases[] = {2, 3, 5, 7, 11, 13, 17};
  if (n < 2) return false;
  for (unsigned p : bases)
    if (n % p == 0) return n == p;
  int twos = __ffsll(n - 1) - 1;
  Montgomery ring(n);
  for (unsigned base : bases)
    if (is_witness(ring, base, (n - 1) >> twos, twos)) return false;
  return true;
}

__global__ void test_primes(const uint64_t *candidates, int *prime, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) prime[i] = is_prime(candidates[i]);
}
