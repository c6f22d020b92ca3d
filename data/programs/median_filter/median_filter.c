#include <stdio.h>
#include <stdlib.h>

#define WINDOW 7

#pragma omp declare target
static void sort(int *values, int count)
{
    for (int i = 1; i < count; i++) {
        int value = values[i], place = i;
        for (; place > 0 && values[place - 1] > value; place--)
            values[place] = values[place - 1];
        values[place] = value;
    }
}
#pragma omp end declare target

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    int *signal = malloc((n + WINDOW) * sizeof *signal), *median = malloc(n * sizeof *median);
    for (int i = 0; i < n + WINDOW; i++)
        signal[i] = i * 2654435761u >> 22;

#pragma omp target teams distribute parallel for map(to: signal[0:n + WINDOW]) map(from: median[0:n])
    for (int i = 0; i < n; i++) {
        int window[WINDOW];
        for (int k = 0; k < WINDOW; k++)
            window[k] = signal[i + k];
        sort(window, WINDOW);
        median[i] = window[WINDOW / 2];
    }

    long checksum = 0;
    for (int i = 0; i < n; i++)
        checksum += median[i] * (i % 7 + 1);
    printf("checksum %ld\n", checksum);
    return 0;
}
