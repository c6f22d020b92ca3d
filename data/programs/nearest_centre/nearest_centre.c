#include <stdio.h>
#include <stdlib.h>

#define FEATURES 8
#define CENTRES 6

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    float centre[CENTRES][FEATURES], *feature = malloc(FEATURES * n * sizeof *feature);
    int *nearest = malloc(n * sizeof *nearest);
    for (int c = 0; c < CENTRES; c++)
        for (int f = 0; f < FEATURES; f++)
            centre[c][f] = (3 * c + 5 * f) % 16;
    for (int i = 0; i < FEATURES * n; i++)
        feature[i] = i * 2654435761u >> 28;

    /* Declared inside the loop, GCC 12 would let the lanes of a warp share it. */
    float point[FEATURES];
#pragma omp target teams distribute parallel for simd private(point) \
    map(to: centre, feature[0:FEATURES * n]) map(from: nearest[0:n])
    for (int i = 0; i < n; i++) {
        float least = 1e30f;
        int best = 0;
        for (int f = 0; f < FEATURES; f++)
            point[f] = feature[f * n + i];
        for (int c = 0; c < CENTRES; c++) {
            float distance = 0;
            for (int f = 0; f < FEATURES; f++)
                distance += (point[f] - centre[c][f]) * (point[f] - centre[c][f]);
            if (distance < least) {
                least = distance;
                best = c;
            }
        }
        nearest[i] = best;
    }

    long checksum = 0;
    for (int i = 0; i < n; i++)
        checksum += nearest[i] * (i % 7 + 1);
    printf("checksum %ld\n", checksum);
    return 0;
}
