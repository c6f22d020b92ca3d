#include <ptxlab.h>

struct Particle { float position[3], velocity[3]; int bounces; };
struct World { float gravity[3], size[3], step, restitution; };

KERNEL void advance(struct World w, struct Particle *particles, int n) {
  int i = global_id();
  if (i >= n) return;
  struct Particle p = particles[i];
  for (int axis = 0; axis < 3; axis++) {
    p.velocity[axis] += w.gravity[axis] * w.step;
    p.position[axis] += p.velocity[axis] * w.step;
    if (p.position[axis] < 0 || p.position[axis] > w.size[axis]) {
      p.position[axis] = p.position[axis] < 0 ? 0 : w.size[axis];
      p.velocity[axis] *= -w.restitution;
      p.bounces++;
    }
  }
  particles[i] = p;
}
