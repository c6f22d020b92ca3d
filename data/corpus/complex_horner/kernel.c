#include <ptxlab.h>

struct __attribute__((aligned(16))) Complex { double re, im; };
struct Polynomial { struct Complex coefficients[8]; int degree; };

NOINLINE struct Complex multiply_add(struct Complex a, struct Complex b, struct Complex c) {
  struct Complex result = {a.re * b.re - a.im * b.im + c.re, a.re * b.im + a.im * b.re + c.im};
  return result;
}

KERNEL void horner(struct Polynomial p, const struct Complex *points, struct Complex *values, int n) {
  int i = global_id();
  if (i >= n) return;
  struct Complex z = points[i], value = p.coefficients[p.degree];
  for (int k = p.degree - 1; k >= 0; k--) value = multiply_add(value, z, p.coefficients[k]);
  values[i] = value;
}
