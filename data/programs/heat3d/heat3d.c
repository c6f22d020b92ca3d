#include <stdio.h>
#include <stdlib.h>

#define AT(z, y, x) (((z) * n + (y)) * n + (x))

static void step(int n, double rate, const double *old, double *new)
{
    int cells = n * n * n;
#pragma omp target teams distribute parallel for simd collapse(3) \
    map(to: old[0:cells]) map(tofrom: new[0:cells])
    for (int z = 1; z < n - 1; z++)
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) {
                double around = old[AT(z - 1, y, x)] + old[AT(z + 1, y, x)] + old[AT(z, y - 1, x)]
                                + old[AT(z, y + 1, x)] + old[AT(z, y, x - 1)] + old[AT(z, y, x + 1)];
                new[AT(z, y, x)] = (1 - 6 * rate) * old[AT(z, y, x)] + rate * around;
            }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 16, cells = n * n * n;
    double *old = malloc(cells * sizeof *old), *new = calloc(cells, sizeof *new);
    for (int i = 0; i < cells; i++)
        old[i] = 280 + i % 43;

    step(n, 0.1, old, new);

    double checksum = 0;
    for (int i = 0; i < cells; i++)
        checksum += new[i] * (i % 7 + 1);
    printf("checksum %.12g\n", checksum);
    return 0;
}
