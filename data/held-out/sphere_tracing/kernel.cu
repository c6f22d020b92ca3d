struct Vec3 {
  float x, y, z;
  __device__ Vec3 operator+(Vec3 o) const { return {x + o.x, y + o.y, z + o.z}; }
  __device__ Vec3 operator-(Vec3 o) const { return {x - o.x, y - o.y, z - o.z}; }
  __device__ Vec3 operator*(float s) const { return {x * s, y * s, z * s}; }
};

__device__ float dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float length(Vec3 v) { return sqrtf(dot(v, v)); }
__device__ Vec3 normalize(Vec3 v) { return v * rsqrtf(dot(v, v)); }

enum Kind { SPHERE, BOX, TORUS };

struct Shape {
  Kind kind;
  Vec3 centre, size;

  __device__ float distance(Vec3 point) const {
    Vec3 p = point - centre;
    switch (kind) {
      case SPHERE:
        return length(p) - size.x;
      case BOX: {
        Vec3 q = Vec3{fabsf(p.x), fabsf(p.y), fabsf(p.z)} - size;
        Vec3 outside = {fmaxf(q.x, 0.0f), fmaxf(q.y, 0.0f), fmaxf(q.z, 0.0f)};
        return length(outside) + fminf(fmaxf(q.x, fmaxf(q.y, q.z)), 0.0f);
      }
      default: {
        float ring = sqrtf(p.x * p.x + p.y * p.y) - size.x;
        return sqrtf(ring * ring + p.z * p.z) - size.y;
      }
    }
  }
};

struct Scene {
  Shape shapes[4];
  int count;
  float wall, blend;
  Vec3 light;
};

__device__ float smooth_min(float a, float b, float k) {
  float h = fmaxf(k - fabsf(a - b), 0.0f) / k;
  return fminf(a, b) - 0.25f * h * h * k;
}

__device__ float field(const Scene &scene, Vec3 p) {
  float d = scene.wall - p.z;
  for (int s = 0; s < scene.count; s++) d = smooth_min(d, scene.shapes[s].distance(p), scene.blend);
  return d;
}

__device__ Vec3 normal(const Scene &scene, Vec3 p) {
  const float h = 0.02f;
  auto slope = [&](Vec3 step) { return field(scene, p + step) - field(scene, p - step); };
  return normalize({slope({h, 0, 0}), slope({0, h, 0}), slope({0, 0, h})});
}

__global__ void render(Scene scene, const float2 *pixels, float *depth, float *shade, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Vec3 direction = normalize({pixels[i].x, pixels[i].y, 1.0f});
  float t = 0.0f;
  for (int step = 0; step < 24; step++) {
    float d = field(scene, direction * t);
    if (d < 1e-4f) break;
    t += d;
  }
  depth[i] = t;
  shade[i] = fmaxf(dot(normal(scene, direction * t), scene.light), 0.0f);
}
