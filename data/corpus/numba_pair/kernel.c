#include <ptxlab.h>

struct Point { double x, y; };

NOINLINE struct Point turn_native(double x, double y, double c, double s) {
  struct Point turned = {x * c - y * s, x * s + y * c};
  return turned;
}
struct Point turn_c(double x, double y, double c, double s);
int turn_status(struct Point *result, double x, double y, double c, double s);

INLINE struct Point turn_numba(double x, double y, double c, double s) {
  struct Point result;
  if (turn_status(&result, x, y, c, s)) result.x = result.y = 0;
  return result;
}

KERNEL void rotate(const double *x, const double *y, double c, double s, double *u, double *v, int n) {
  int i = global_id();
  if (i < n) {
    struct Point turned = PASTE(turn_, ABI)(x[i], y[i], c, s);
    u[i] = turned.x;
    v[i] = turned.y;
  }
}
