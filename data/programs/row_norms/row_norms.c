#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void normalise(int rows, int columns, double *matrix)
{
#pragma omp target teams distribute map(tofrom: matrix[0:rows * columns])
    for (int r = 0; r < rows; r++) {
        double *row = &matrix[r * columns], squares = 0;
#pragma omp parallel for reduction(+: squares)
        for (int c = 0; c < columns; c++)
            squares += row[c] * row[c];

        double scale = 1 / sqrt(squares);
#pragma omp parallel for
        for (int c = 0; c < columns; c++)
            row[c] *= scale;
    }
}

int main(int argc, char **argv)
{
    int rows = argc > 1 ? atoi(argv[1]) : 24, columns = argc > 2 ? atoi(argv[2]) : 160;
    double *matrix = malloc(rows * columns * sizeof *matrix);
    for (int i = 0; i < rows * columns; i++)
        matrix[i] = 1 + i % 23 * (i / columns % 5);

    normalise(rows, columns, matrix);

    double checksum = 0;
    for (int i = 0; i < rows * columns; i++)
        checksum += matrix[i] * (i % 7 + 1);
    printf("checksum %.12g\n", checksum);
    return 0;
}
