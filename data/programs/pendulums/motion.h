#ifndef MOTION_H
#define MOTION_H

struct state {
    double angle, speed;
};

#pragma omp declare target
extern double damping;
struct state advance(struct state now, double dt);
#pragma omp end declare target

#endif
