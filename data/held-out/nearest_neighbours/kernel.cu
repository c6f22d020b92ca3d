#include <climits>

template <class T, int Capacity> class Stack {
  T items[Capacity];
  int size = 0;

 public:
  __device__ bool empty() const { return size == 0; }
  __device__ void push(const T &item) { items[size++] = item; }
  __device__ T pop() { return items[--size]; }
};

// The K least values so far, in order.
template <int K> struct Least {
  int value[K];

  __device__ Least() {
    for (int &v : value) v = INT_MAX;
  }
  __device__ int worst() const { return value[K - 1]; }
  __device__ void offer(int candidate) {
    for (int &v : value) {
      int larger = max(v, candidate);
      v = min(v, candidate);
      candidate = larger;
    }
  }
};

// Points first..last-1 of the tree, which their middle one splits along the axis.
struct Subtree {
  int first, last, axis, bound;
};

__device__ int along(int3 p, int axis) { return axis == 0 ? p.x : axis == 1 ? p.y : p.z; }

__device__ int squared_distance(int3 a, int3 b) {
  return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z);
}

__global__ void fourth_nearest(const int3 *__restrict__ tree, int points, const int3 *__restrict__ queries,
                               int *__restrict__ distances, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int3 query = queries[i];
  Least<4> nearest;
  Stack<Subtree, 12> pending;
  pending.push({0, points, 0, 0});
  while (!pending.empty()) {
    Subtree part = pending.pop();
    if (part.bound >= nearest.worst()) continue;
    while (part.first < part.last) {
      int middle = (part.first + part.last) / 2, axis = (part.axis + 1) % 3;
      int3 point = tree[middle];
      nearest.offer(squared_distance(point, query));
      int offset = along(query, part.axis) - along(point, part.axis);
      Subtree low = {part.first, middle, axis, 0}, high = {middle + 1, part.last, axis, 0};
      Subtree far = offset < 0 ? high : low;
      far.bound = offset * offset;
      if (far.first < far.last) pending.push(far);
      part = offset < 0 ? low : high;
    }
  }
  distances[i] = nearest.worst();
}
