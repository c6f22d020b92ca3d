#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static double relax(int n, double *restrict plate, double *restrict next)
{
    double change = 0;
#pragma acc parallel loop gang reduction(max: change) present(plate[0:n * n], next[0:n * n])
    for (int y = 1; y < n - 1; y++) {
#pragma acc loop vector reduction(max: change)
        for (int x = 1; x < n - 1; x++) {
            int at = y * n + x;
            next[at] = 0.25 * (plate[at - n] + plate[at + n] + plate[at - 1] + plate[at + 1]);
            change = fmax(change, fabs(next[at] - plate[at]));
        }
    }

#pragma acc parallel loop collapse(2) present(plate[0:n * n], next[0:n * n])
    for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
            plate[y * n + x] = next[y * n + x];
    return change;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 48, sweeps = argc > 2 ? atoi(argv[2]) : 2;
    double *plate = malloc(n * n * sizeof *plate), *next = malloc(n * n * sizeof *next);
    for (int i = 0; i < n * n; i++)
        plate[i] = i < n ? 100 : i % 13;

#pragma acc data copy(plate[0:n * n]) create(next[0:n * n])
    for (int sweep = 1; sweep <= sweeps; sweep++)
        printf("sweep %d: largest change %.12g\n", sweep, relax(n, plate, next));

    double checksum = 0;
    for (int i = 0; i < n * n; i++)
        checksum += plate[i] * (i % 7 + 1);
    printf("checksum %.15g\n", checksum);
    return 0;
}
