#include <stdio.h>
#include <stdlib.h>

static void sweep(int n, const double *from, double *to)
{
#pragma omp target teams distribute parallel for collapse(2)
    for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
            to[y * n + x] = 0.25 * (from[(y - 1) * n + x] + from[(y + 1) * n + x]
                                    + from[y * n + x - 1] + from[y * n + x + 1]);
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 48, sweeps = argc > 2 ? atoi(argv[2]) : 2;
    int cells = n * n;
    double *u = malloc(cells * sizeof *u), *v = malloc(cells * sizeof *v);
    for (int i = 0; i < cells; i++)
        u[i] = v[i] = i % 17 * (i % 5);

#pragma omp target data map(tofrom: u[0:cells], v[0:cells])
    for (int step = 0; step < sweeps; step++)
        sweep(n, step % 2 ? v : u, step % 2 ? u : v);

    const double *result = sweeps % 2 ? v : u;
    double checksum = 0;
    for (int i = 0; i < cells; i++)
        checksum += result[i] * (i % 7 + 1);
    printf("checksum after %d sweeps: %.15g\n", sweeps, checksum);
    return 0;
}
