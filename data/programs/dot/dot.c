#include <stdio.h>
#include <stdlib.h>

static double dot(int n, const double *x, const double *y)
{
    double sum = 0;
#pragma omp target teams distribute parallel for simd reduction(+: sum) map(to: x[0:n], y[0:n])
    for (int i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    double *x = malloc(n * sizeof *x), *y = malloc(n * sizeof *y);
    for (int i = 0; i < n; i++) {
        x[i] = 1.0 + i % 13 * 0.125;
        y[i] = 2.0 - i % 29 * 0.03125;
    }
    printf("x . y = %.15g\n", dot(n, x, y));
    return 0;
}
