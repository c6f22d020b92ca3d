#include "sparse.h"

/* Enough teams for a row in each thread. */
#define TEAMS(n) (((n) + 255) / 256)

void multiply(int n, const int *starts, const int *columns, const double *values, const double *x, double *y)
{
#pragma omp target teams distribute parallel for simd num_teams(TEAMS(n))
    for (int row = 0; row < n; row++) {
        double sum = 0;
        for (int k = starts[row]; k < starts[row + 1]; k++)
            sum += values[k] * x[columns[k]];
        y[row] = sum;
    }
}

double inner(int n, const double *x, const double *y)
{
    double sum = 0;
#pragma omp target teams distribute parallel for simd num_teams(TEAMS(n)) reduction(+: sum)
    for (int i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

void combine(int n, double a, const double *x, double b, double *y)
{
#pragma omp target teams distribute parallel for simd num_teams(TEAMS(n))
    for (int i = 0; i < n; i++)
        y[i] = a * x[i] + b * y[i];
}
