#include <stdio.h>
#include <stdlib.h>

static void triad(int n, double *a, const double *b, const double *c, double scalar)
{
#pragma omp target teams distribute parallel for simd map(from: a[0:n]) map(to: b[0:n], c[0:n])
    for (int i = 0; i < n; i++)
        a[i] = b[i] + scalar * c[i];
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    double *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b), *c = malloc(n * sizeof *c);
    for (int i = 0; i < n; i++) {
        b[i] = i % 101 * 0.25;
        c[i] = i % 37 - 11;
    }

    triad(n, a, b, c, 3.0);

    double checksum = 0;
    for (int i = 0; i < n; i++)
        checksum += a[i] * (i % 7 + 1);
    printf("checksum %.15g\n", checksum);
    return 0;
}
