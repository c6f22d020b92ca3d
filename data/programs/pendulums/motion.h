#ifndef MOTION_H
#define MOTION_H

struct state {
    double angle, speed;
};

#pragma omp declare target
extern double damping;
void advance(struct state *pendulum, double dt);
#pragma omp end declare target

#endif
