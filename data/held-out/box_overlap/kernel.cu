struct Point {
  float x, y;

  __device__ Point operator+(const Point &o) const { return {x + o.x, y + o.y}; }
  __device__ Point operator-(const Point &o) const { return {x - o.x, y - o.y}; }
  __device__ Point operator*(float s) const { return {x * s, y * s}; }
};

__device__ inline float cross(const Point &a, const Point &b) { return a.x * b.y - a.y * b.x; }

struct Polygon {
  Point corner[8];
  int count;

  __device__ void add(Point p) {
    if (count < 8) corner[count++] = p;
  }

  __device__ float area() const {
    float twice = 0.0f;
    for (int k = 2; k < count; k++) twice += cross(corner[k - 1] - corner[0], corner[k] - corner[0]);
    return 0.5f * twice;
  }

  // The part to the left of the line from a to b.
  __device__ Polygon clipped(Point a, Point b) const {
    Polygon kept;
    kept.count = 0;
    for (int k = 0; k < count; k++) {
      Point p = corner[k], q = corner[k + 1 == count ? 0 : k + 1];
      float side_p = cross(b - a, p - a), side_q = cross(b - a, q - a);
      if (side_p >= 0.0f) kept.add(p);
      if ((side_p >= 0.0f) != (side_q >= 0.0f)) kept.add(p + (q - p) * (side_p / (side_p - side_q)));
    }
    return kept;
  }
};

struct Box {
  float x, y, width, height, angle;

  __device__ Polygon outline() const {
    float c = cosf(angle), s = sinf(angle);
    Point centre = {x, y}, u = Point{c, s} * (0.5f * width), v = Point{-s, c} * (0.5f * height);
    return {{centre - u - v, centre + u - v, centre + u + v, centre - u + v}, 4};
  }
};

__device__ float intersection_over_union(const Box &a, const Box &b) {
  Polygon common = a.outline(), window = b.outline();
  for (int k = 0; k < 4 && common.count; k++) common = common.clipped(window.corner[k], window.corner[(k + 1) % 4]);
  float shared = common.area();
  return shared / (a.width * a.height + b.width * b.height - shared);
}

__global__ void best_overlap(const Box *proposals, const Box *truths, int count, float *overlap, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float best = 0.0f;
  for (int t = 0; t < count; t++) best = fmaxf(best, intersection_over_union(proposals[i], truths[t]));
  overlap[i] = best;
}
