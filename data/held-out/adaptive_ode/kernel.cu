template <int N> struct State {
  double v[N];

  __device__ double &operator[](int k) { return v[k]; }
  __device__ double operator[](int k) const { return v[k]; }
};

template <int N> __device__ State<N> operator+(State<N> a, const State<N> &b) {
  for (int k = 0; k < N; k++) a[k] += b[k];
  return a;
}

template <int N> __device__ State<N> operator*(double s, State<N> a) {
  for (int k = 0; k < N; k++) a[k] *= s;
  return a;
}

template <int N> __device__ double largest(const State<N> &a) {
  double most = 0;
  for (int k = 0; k < N; k++) most = fmax(most, fabs(a[k]));
  return most;
}

// The Bogacki-Shampine pair, whose last stage is the next step's first.
template <int N, class Slope> __device__ State<N> integrate(Slope f, State<N> y, double end, double tolerance) {
  State<N> k1 = f(y);
  double t = 0, h = 0.01;
  while (t < end) {
    h = fmin(h, end - t);
    State<N> k2 = f(y + 0.5 * h * k1);
    State<N> k3 = f(y + 0.75 * h * k2);
    State<N> next = y + h * (2.0 / 9 * k1 + 1.0 / 3 * k2 + 4.0 / 9 * k3);
    State<N> k4 = f(next);
    double error = h * largest(-5.0 / 72 * k1 + 1.0 / 12 * k2 + 1.0 / 9 * k3 + -1.0 / 8 * k4) / tolerance;
    if (error <= 1) {
      t += h;
      y = next;
      k1 = k4;
    }
    h *= fmin(4.0, fmax(0.2, 0.9 / cbrt(error + 1e-12)));
  }
  return y;
}

struct Epidemic {
  double incubation, recovery, waning;
};

__global__ void seir(Epidemic rates, const double *contact, double *infected, double days, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double beta = contact[i];
  auto slope = [=](const State<4> &y) {
    double exposed = beta * y[0] * y[2], ill = rates.incubation * y[1];
    double cured = rates.recovery * y[2], lapsed = rates.waning * y[3];
    return State<4>{{lapsed - exposed, exposed - ill, ill - cured, cured - lapsed}};
  };
  infected[i] = integrate(slope, State<4>{{0.95, 0.03, 0.02, 0}}, days, 1e-5)[2];
}
