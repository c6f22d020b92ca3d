#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse.h"

/* The five-point Laplacian of a square, in compressed rows. Returns the number of entries. */
static int laplacian(int side, int *starts, int *columns, double *values)
{
    int count = 0;
    for (int row = 0; row < side * side; row++) {
        int y = row / side, x = row % side;
        int neighbours[] = {row - side, row - 1, row, row + 1, row + side};
        int exists[] = {y > 0, x > 0, 1, x < side - 1, y < side - 1};
        starts[row] = count;
        for (int k = 0; k < 5; k++)
            if (exists[k]) {
                columns[count] = neighbours[k];
                values[count++] = neighbours[k] == row ? 4 : -1;
            }
    }
    return starts[side * side] = count;
}

int main(int argc, char **argv)
{
    int side = argc > 1 ? atoi(argv[1]) : 24, iterations = argc > 2 ? atoi(argv[2]) : 2;
    int n = side * side;
    int *starts = malloc((n + 1) * sizeof *starts), *columns = malloc(5 * n * sizeof *columns);
    double *values = malloc(5 * n * sizeof *values), *x = calloc(n, sizeof *x);
    double *r = malloc(n * sizeof *r), *p = malloc(n * sizeof *p), *q = malloc(n * sizeof *q);
    int entries = laplacian(side, starts, columns, values);
    for (int i = 0; i < n; i++)
        r[i] = p[i] = i % 11 - 4;

#pragma omp target data map(to: starts[0:n + 1], columns[0:entries], values[0:entries], r[0:n], p[0:n]) \
    map(alloc: q[0:n]) map(tofrom: x[0:n])
    {
        double rho = inner(n, r, r);
        for (int iteration = 1; iteration <= iterations; iteration++) {
            multiply(n, starts, columns, values, p, q);
            double alpha = rho / inner(n, p, q), before = rho;
            combine(n, alpha, p, 1, x);
            combine(n, -alpha, q, 1, r);
            rho = inner(n, r, r);
            combine(n, 1, r, rho / before, p);
            printf("iteration %d: residual %.10g\n", iteration, sqrt(rho));
        }
    }

    double checksum = 0;
    for (int i = 0; i < n; i++)
        checksum += x[i] * (i % 7 + 1);
    printf("checksum %.10g\n", checksum);
    return 0;
}
