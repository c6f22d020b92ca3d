#include <cstdint>

template <uint32_t P> struct Residue {
  uint32_t value;

  __host__ __device__ constexpr Residue(uint32_t v = 0) : value(v) {}
  __host__ __device__ constexpr Residue operator+(Residue o) const {
    return value + o.value >= P ? value + o.value - P : value + o.value;
  }
  __host__ __device__ constexpr Residue operator-(Residue o) const {
    return value >= o.value ? value - o.value : value + P - o.value;
  }
  __host__ __device__ constexpr Residue operator*(Residue o) const { return uint64_t(value) * o.value % P; }
  __host__ __device__ constexpr Residue pow(uint32_t exponent) const {
    Residue result = 1;
    for (Residue base = *this; exponent; exponent /= 2, base = base * base)
      if (exponent % 2) result = result * base;
    return result;
  }
};

constexpr uint32_t PRIME = 998244353;
constexpr int DEGREE = 16;
using Field = Residue<PRIME>;

// From natural order to bit-reversed order.
template <int N> __device__ void forward(Field (&a)[N], Field root) {
  for (int half = N / 2; half >= 1; half /= 2, root = root * root) {
    Field twiddle = 1;
    for (int j = 0; j < half; j++, twiddle = twiddle * root)
      for (int k = j; k < N; k += 2 * half) {
        Field u = a[k], v = a[k + half];
        a[k] = u + v;
        a[k + half] = (u - v) * twiddle;
      }
  }
}

// And back, without the division by N.
template <int N> __device__ void backward(Field (&a)[N], Field root) {
  for (int half = 1; half < N; half *= 2) {
    Field step = root.pow(N / (2 * half)), twiddle = 1;
    for (int j = 0; j < half; j++, twiddle = twiddle * step)
      for (int k = j; k < N; k += 2 * half) {
        Field u = a[k], v = a[k + half] * twiddle;
        a[k] = u + v;
        a[k + half] = u - v;
      }
  }
}

// Raises each polynomial to a power, modulo x^DEGREE - 1. Coefficient k of polynomial i is at k * n + i.
__global__ void ring_power(const uint32_t *in, uint32_t *out, uint32_t exponent, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  constexpr Field root = Field(3).pow((PRIME - 1) / DEGREE);
  constexpr Field inverse_root = root.pow(DEGREE - 1), scale = Field(DEGREE).pow(PRIME - 2);
  Field a[DEGREE];
  for (int k = 0; k < DEGREE; k++) a[k] = in[k * n + i];
  forward(a, root);
  for (Field &point : a) point = point.pow(exponent) * scale;
  backward(a, inverse_root);
  for (int k = 0; k < DEGREE; k++) out[k * n + i] = a[k].value;
}
