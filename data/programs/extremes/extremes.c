#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    int *samples = malloc(n * sizeof *samples);
    unsigned state = 2463534242u;
    for (int i = 0; i < n; i++) {
        state = state * 1664525u + 1013904223u;
        samples[i] = (int)(state >> 8) - (1 << 23);
    }

    int least = INT_MAX, greatest = INT_MIN, negative = 0;
#pragma omp target teams distribute parallel for map(to: samples[0:n]) \
    reduction(min: least) reduction(max: greatest) reduction(+: negative)
    for (int i = 0; i < n; i++) {
        if (samples[i] < least)
            least = samples[i];
        if (samples[i] > greatest)
            greatest = samples[i];
        negative += samples[i] < 0;
    }

    printf("from %d to %d, %d of %d negative\n", least, greatest, negative, n);
    return 0;
}
