// A value with its derivatives by N variables.
template <int N> struct Dual {
  float value, by[N];

  __device__ Dual(float constant = 0.0f) : value(constant), by{} {}
  __device__ Dual(float at, int variable) : Dual(at) { by[variable] = 1.0f; }

  __device__ Dual &operator+=(const Dual &o) {
    value += o.value;
    for (int k = 0; k < N; k++) by[k] += o.by[k];
    return *this;
  }

  __device__ Dual chain(float result, float slope) const {
    Dual out(result);
    for (int k = 0; k < N; k++) out.by[k] = slope * by[k];
    return out;
  }

  __device__ friend Dual operator*(float s, const Dual &a) { return a.chain(s * a.value, s); }
  __device__ friend Dual sine(const Dual &a) { return a.chain(sinf(a.value), cosf(a.value)); }
  __device__ friend Dual cosine(const Dual &a) { return a.chain(cosf(a.value), -sinf(a.value)); }
};

constexpr int JOINTS = 3;
using Number = Dual<JOINTS>;

struct Arm {
  float length[JOINTS], damping;
};

struct Pose {
  float angle[JOINTS];
};

struct Point {
  Number x, y;
};

__device__ Point hand(const Arm &arm, const Pose &pose) {
  Point p;
  Number heading;
  for (int j = 0; j < JOINTS; j++) {
    heading += Number(pose.angle[j], j);
    p.x += arm.length[j] * cosine(heading);
    p.y += arm.length[j] * sine(heading);
  }
  return p;
}

// Inverse kinematics by damped least squares.
__global__ void reach(Arm arm, const float2 *targets, Pose *poses, int rounds, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float2 target = targets[i];
  Pose pose = {{0.3f, 0.5f, 0.5f}};
  for (int round = 0; round < rounds; round++) {
    Point p = hand(arm, pose);
    float xx = arm.damping, xy = 0.0f, yy = arm.damping;
    for (int j = 0; j < JOINTS; j++) {
      xx += p.x.by[j] * p.x.by[j];
      xy += p.x.by[j] * p.y.by[j];
      yy += p.y.by[j] * p.y.by[j];
    }
    float dx = target.x - p.x.value, dy = target.y - p.y.value, determinant = xx * yy - xy * xy;
    float u = (yy * dx - xy * dy) / determinant, v = (xx * dy - xy * dx) / determinant;
    for (int j = 0; j < JOINTS; j++) pose.angle[j] += p.x.by[j] * u + p.y.by[j] * v;
  }
  poses[i] = pose;
}
