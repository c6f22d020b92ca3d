#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static void report(const char *name, int arrays, int n, double start)
{
    double seconds = omp_get_wtime() - start;
    printf("%-6s %12.1f MB/s %12.6f s\n", name, 1e-6 * arrays * n * sizeof(float) / seconds, seconds);
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    float *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b), *c = malloc(n * sizeof *c);
    for (int i = 0; i < n; i++)
        a[i] = i % 64;

#pragma omp target data map(to: a[0:n]) map(alloc: b[0:n]) map(from: c[0:n])
    {
        double start = omp_get_wtime();
#pragma omp target teams distribute parallel for simd
        for (int i = 0; i < n; i++)
            c[i] = a[i];
        report("copy", 2, n, start);

        start = omp_get_wtime();
#pragma omp target teams distribute parallel for simd
        for (int i = 0; i < n; i++)
            b[i] = 3.0f * c[i];
        report("scale", 2, n, start);

        start = omp_get_wtime();
#pragma omp target teams distribute parallel for simd
        for (int i = 0; i < n; i++)
            c[i] = a[i] + b[i];
        report("add", 3, n, start);
    }

    int errors = 0;
    for (int i = 0; i < n; i++)
        errors += c[i] != 4 * a[i];
    printf("%d errors\n", errors);
    return errors != 0;
}
