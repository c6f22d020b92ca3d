#include <stdio.h>
#include <stdlib.h>

#define MOST_TAPS 16

struct filter {
    int taps;
    double weight[MOST_TAPS];
    double gain, low, high;
};

static void apply(struct filter filter, int n, const double *in, double *out)
{
#pragma omp target teams distribute parallel for firstprivate(filter) \
    map(to: in[0:n + filter.taps]) map(from: out[0:n])
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int k = 0; k < filter.taps; k++)
            sum += filter.weight[k] * in[i + k];
        sum *= filter.gain;
        out[i] = sum < filter.low ? filter.low : sum > filter.high ? filter.high : sum;
    }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    struct filter filter = {.taps = 9, .gain = 0.125, .low = 40, .high = 160};
    for (int k = 0; k < filter.taps; k++)
        filter.weight[k] = 5 - abs(k - 4);
    double *in = malloc((n + MOST_TAPS) * sizeof *in), *out = malloc(n * sizeof *out);
    for (int i = 0; i < n + MOST_TAPS; i++)
        in[i] = i % 61;

    apply(filter, n, in, out);

    double checksum = 0;
    for (int i = 0; i < n; i++)
        checksum += out[i] * (i % 7 + 1);
    printf("checksum %.15g\n", checksum);
    return 0;
}
