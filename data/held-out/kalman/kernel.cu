template <int R, int C> struct Matrix {
  float m[R][C];

  __device__ float &operator()(int r, int c) { return m[r][c]; }
  __device__ const float &operator()(int r, int c) const { return m[r][c]; }

  template <class F> __device__ static Matrix from(F element) {
    Matrix made;
    for (int r = 0; r < R; r++)
      for (int c = 0; c < C; c++) made(r, c) = element(r, c);
    return made;
  }

  __device__ static Matrix diagonal(float value) {
    return from([=](int r, int c) { return r == c ? value : 0.0f; });
  }
  __device__ Matrix operator+(const Matrix &o) const {
    return from([&](int r, int c) { return m[r][c] + o(r, c); });
  }
  __device__ Matrix operator-(const Matrix &o) const {
    return from([&](int r, int c) { return m[r][c] - o(r, c); });
  }
  __device__ Matrix<C, R> transposed() const {
    return Matrix<C, R>::from([&](int r, int c) { return m[c][r]; });
  }
  template <int K> __device__ Matrix<R, K> operator*(const Matrix<C, K> &o) const {
    return Matrix<R, K>::from([&](int r, int k) {
      float sum = 0.0f;
      for (int c = 0; c < C; c++) sum += m[r][c] * o(c, k);
      return sum;
    });
  }
};

__device__ Matrix<2, 2> inverse(const Matrix<2, 2> &a) {
  float scale = 1.0f / (a(0, 0) * a(1, 1) - a(0, 1) * a(1, 0));
  return {{{a(1, 1) * scale, -a(0, 1) * scale}, {-a(1, 0) * scale, a(0, 0) * scale}}};
}

struct Model {
  Matrix<4, 4> motion;
  Matrix<2, 4> sensor;
  float drift, noise;
};

// Sighting s of target i is at s * n + i.
__global__ void track(Model model, const float2 *sightings, float2 *velocity, int steps, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Matrix<4, 1> x = {};
  auto covariance = Matrix<4, 4>::diagonal(4.0f);
  for (int s = 0; s < steps; s++) {
    x = model.motion * x;
    covariance = model.motion * covariance * model.motion.transposed() + Matrix<4, 4>::diagonal(model.drift);

    float2 seen = sightings[s * n + i];
    Matrix<2, 1> z = {{{seen.x}, {seen.y}}};
    auto cross = covariance * model.sensor.transposed();
    auto gain = cross * inverse(model.sensor * cross + Matrix<2, 2>::diagonal(model.noise));
    x = x + gain * (z - model.sensor * x);
    covariance = covariance - gain * (model.sensor * covariance);
  }
  velocity[i] = make_float2(x(2, 0), x(3, 0));
}
