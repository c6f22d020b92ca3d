#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096, cells = argc > 2 ? atoi(argv[2]) : 16;
    double *position = malloc(n * sizeof *position), *mass = malloc(n * sizeof *mass);
    double *density = calloc(cells, sizeof *density);
    int *count = calloc(cells, sizeof *count);
    for (int i = 0; i < n; i++) {
        position[i] = (i * 2654435761u >> 8) / 16777216.0;
        mass[i] = 1 + i % 5 * 0.25;
    }

#pragma omp target teams distribute parallel for \
    map(to: position[0:n], mass[0:n]) map(tofrom: density[0:cells], count[0:cells])
    for (int i = 0; i < n; i++) {
        int cell = position[i] * cells;
#pragma omp atomic update
        count[cell]++;
#pragma omp atomic update
        density[cell] += mass[i];
    }

    for (int cell = 0; cell < cells; cell++)
        printf("cell %d: %d particles of mass %.2f\n", cell, count[cell], density[cell]);
    return 0;
}
