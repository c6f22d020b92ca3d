// Plain C++: namespaces, classes, references, lambdas and the standard library's small parts.
#include <ptxlab.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <limits>

namespace geometry {

struct Shift { float by; };

template <class T, int n> class Polynomial : public Shift {
 public:
  static constexpr int degree = n - 1;
  T operator()(T x) const {
    T sum = 0;
    for (const T &c : coefficients) sum = sum * x + c;
    return sum + by;
  }

 private:
  std::array<T, n> coefficients;
};

static const float signs[2] = {1, -1};

NOINLINE void limit(float &x, const Shift &most) { x = std::min(x, most.by); }

template <class T> KERNEL void evaluate(T *x, Polynomial<T, 3> p) {
  SHARED(T, tile, 32);
  auto mirrored = [&](int i) { return tile[31 - i]; };
  tile[thread_id()] = p(x[thread_id()]);
  barrier();
  T y = signs[thread_id() % 2] * std::exp(-std::abs(mirrored(thread_id())));
  limit(y, p);
  x[thread_id()] = std::max(y, std::numeric_limits<T>::lowest());
}
template void evaluate<float>(float *, Polynomial<float, 3>);

}
