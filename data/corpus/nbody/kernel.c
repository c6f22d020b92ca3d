#include <ptxlab.h>

enum { BODIES = 64 };
struct __attribute__((aligned(16))) Body { float x, y, z, mass; };
struct Vector { float x, y, z; };

INLINE struct Vector attract(struct Vector sum, struct Body self, struct Body other, float softening) {
  float x = other.x - self.x, y = other.y - self.y, z = other.z - self.z;
  float inverse = 1 / sqrtf(x * x + y * y + z * z + softening);
  float pull = other.mass * inverse * inverse * inverse;
  sum.x += x * pull;
  sum.y += y * pull;
  sum.z += z * pull;
  return sum;
}

/* One block is one system. */
KERNEL void nbody(const struct Body *bodies, float softening, struct Vector *accelerations) {
  SHARED(struct Body, tile, BODIES);
  struct Body self = bodies[global_id()];
  tile[thread_id()] = self;
  barrier();
  struct Vector sum = {0, 0, 0};
  for (int k = 0; k < BODIES; k++) sum = attract(sum, self, tile[k], softening);
  accelerations[global_id()] = sum;
}
