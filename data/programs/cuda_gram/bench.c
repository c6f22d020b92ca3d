/* Timers and memory. The program includes this file, so it is compiled as CUDA. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#include "bench.h"

static double started;

static double seconds(void)
{
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec + 1e-6 * now.tv_usec;
}

void *bench_array(size_t elements, size_t size)
{
    void *array = NULL;
    if (posix_memalign(&array, 64, elements * size)) {
        fprintf(stderr, "out of memory\n");
        exit(1);
    }
    return array;
}

void bench_start(void)
{
    started = seconds();
}

void bench_report(const char *who)
{
    printf("%s took\n%0.6f\n", who, seconds() - started);
}

/* In per cent. Values near zero count as equal. */
double bench_error(double expected, double found)
{
    return 100 * fabs(expected - found) / (fabs(expected) + 0.01);
}
