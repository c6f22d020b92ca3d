#include <stdio.h>
#include <stdlib.h>

#include "motion.h"

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096, steps = argc > 2 ? atoi(argv[2]) : 2;
    struct state *pendulum = malloc(n * sizeof *pendulum);
    for (int i = 0; i < n; i++)
        pendulum[i] = (struct state){3.0 * i / n, 0};

    damping = 0.2;
#pragma omp target update to(damping)

#pragma omp target teams distribute parallel for simd map(tofrom: pendulum[0:n])
    for (int i = 0; i < n; i++)
        for (int step = 0; step < steps; step++)
            advance(&pendulum[i], 0.25);

    double angles = 0, speeds = 0;
    for (int i = 0; i < n; i++) {
        angles += pendulum[i].angle * (i % 7 + 1);
        speeds += pendulum[i].speed * (i % 7 + 1);
    }
    printf("checksums %.12g %.12g\n", angles, speeds);
    return 0;
}
