#include <math.h>

#include "motion.h"

#pragma omp declare target
double damping;

static inline struct state slope(struct state at)
{
    return (struct state){at.speed, -sin(at.angle) - damping * at.speed};
}

static inline struct state along(struct state from, struct state direction, double dt)
{
    return (struct state){from.angle + dt * direction.angle, from.speed + dt * direction.speed};
}

void advance(struct state *pendulum, double dt)
{
    struct state now = *pendulum;
    struct state k1 = slope(now), k2 = slope(along(now, k1, dt / 2));
    struct state k3 = slope(along(now, k2, dt / 2)), k4 = slope(along(now, k3, dt));
    *pendulum = along(along(along(along(now, k1, dt / 6), k2, dt / 3), k3, dt / 3), k4, dt / 6);
}
#pragma omp end declare target
