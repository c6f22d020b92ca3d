constexpr int N = 4;

struct Rotation {
  float c, s;

  __device__ void apply(float &x, float &y) const {
    float old = x;
    x = c * old - s * y;
    y = s * old + c * y;
  }
};

__device__ Rotation annihilating(float app, float aqq, float apq) {
  float theta = (aqq - app) / (2.0f * apq);
  float t = copysignf(1.0f, theta) / (fabsf(theta) + sqrtf(theta * theta + 1.0f));
  float c = rsqrtf(t * t + 1.0f);
  return {c, t * c};
}

__device__ float off_diagonal(const float (&a)[N][N]) {
  float sum = 0.0f;
  for (int p = 0; p < N; p++)
    for (int q = p + 1; q < N; q++) sum += a[p][q] * a[p][q];
  return sum;
}

// Element (r, c) of matrix i is at (r * N + c) * n + i.
__global__ void eigenvalues(const float *__restrict__ matrices, float4 *__restrict__ values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float a[N][N];
  for (int r = 0; r < N; r++)
    for (int c = r; c < N; c++) a[r][c] = a[c][r] = matrices[(r * N + c) * n + i];

  for (int sweep = 0; sweep < 10 && off_diagonal(a) > 1e-12f; sweep++) {
#pragma unroll
    for (int p = 0; p < N - 1; p++) {
#pragma unroll
      for (int q = p + 1; q < N; q++) {
        if (fabsf(a[p][q]) < 1e-9f) continue;
        Rotation turn = annihilating(a[p][p], a[q][q], a[p][q]);
        for (int k = 0; k < N; k++) turn.apply(a[k][p], a[k][q]);
        for (int k = 0; k < N; k++) turn.apply(a[p][k], a[q][k]);
        a[p][q] = a[q][p] = 0.0f;
      }
    }
  }

  float4 v = make_float4(a[0][0], a[1][1], a[2][2], a[3][3]);
  auto order = [](float &low, float &high) {
    float least = fminf(low, high);
    high = fmaxf(low, high);
    low = least;
  };
  order(v.x, v.y), order(v.z, v.w), order(v.x, v.z), order(v.y, v.w), order(v.y, v.z);
  values[i] = v;
}
