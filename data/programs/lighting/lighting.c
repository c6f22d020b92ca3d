#include <stdio.h>
#include <stdlib.h>

#define LAMPS 4

struct vector {
    double x, y, z;
};

#pragma omp declare target
__attribute__((noinline)) struct vector towards(struct vector from, struct vector to)
{
    return (struct vector){to.x - from.x, to.y - from.y, to.z - from.z};
}

__attribute__((noinline)) double inner(struct vector a, struct vector b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}
#pragma omp end declare target

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    struct vector lamp[LAMPS], *point = malloc(n * sizeof *point);
    double *light = malloc(n * sizeof *light);
    for (int k = 0; k < LAMPS; k++)
        lamp[k] = (struct vector){10 * k, 5 - k, 20};
    for (int i = 0; i < n; i++)
        point[i] = (struct vector){i % 37, i % 11, i % 5 * 0.5};

#pragma omp target teams distribute parallel for map(to: lamp, point[0:n]) map(from: light[0:n])
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int k = 0; k < LAMPS; k++) {
            struct vector ray = towards(point[i], lamp[k]);
            sum += ray.z / inner(ray, ray);
        }
        light[i] = sum;
    }

    double checksum = 0;
    for (int i = 0; i < n; i++)
        checksum += light[i] * (i % 7 + 1);
    printf("checksum %.12g\n", checksum);
    return 0;
}
