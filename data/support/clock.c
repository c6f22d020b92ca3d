/* A false clock, under which a program shows which of the numbers that it prints are times.

   PTXLAB_CLOCK is "ORIGIN STEP" in nanoseconds. Each reading of any clock moves time on by one to three steps,
   in an irregular order that is the same on every run. Clocks of processor time start at zero. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

enum { PER_SECOND = 1000000000, WALL = 1, PROCESSOR = 0 };

static uint64_t now(int is_wall)
{
    static __thread uint64_t elapsed, state;
    char *rest;
    const char *setting = getenv("PTXLAB_CLOCK");
    uint64_t origin = strtoull(setting ? setting : "", &rest, 10), step = strtoull(rest, NULL, 10);
    state = state * 6364136223846793005u + 2 * step + 1;
    elapsed += step + (state >> 16) % (2 * step + 1);
    return is_wall ? origin + elapsed : elapsed;
}

static struct timeval in_microseconds(uint64_t time)
{
    return (struct timeval){time / PER_SECOND, time % PER_SECOND / 1000};
}

int clock_gettime(clockid_t clock, struct timespec *out)
{
    uint64_t time = now(clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID);
    *out = (struct timespec){time / PER_SECOND, time % PER_SECOND};
    return 0;
}

int timespec_get(struct timespec *out, int base)
{
    clock_gettime(CLOCK_REALTIME, out);
    return base;
}

int gettimeofday(struct timeval *out, void *zone)
{
    *out = in_microseconds(now(WALL));
    if (zone)
        memset(zone, 0, sizeof(struct timezone));
    return 0;
}

time_t time(time_t *out)
{
    time_t seconds = now(WALL) / PER_SECOND;
    if (out)
        *out = seconds;
    return seconds;
}

clock_t clock(void)
{
    return now(PROCESSOR) / (PER_SECOND / CLOCKS_PER_SEC);
}

clock_t times(struct tms *out)
{
    clock_t ticks = now(PROCESSOR) / (PER_SECOND / sysconf(_SC_CLK_TCK));
    if (out)
        *out = (struct tms){ticks, ticks / 3, 0, 0};
    return ticks;
}

int getrusage(__rusage_who_t who, struct rusage *out)
{
    uint64_t time = now(PROCESSOR);
    *out = (struct rusage){.ru_utime = in_microseconds(time), .ru_stime = in_microseconds(time / 3)};
    return 0;
}
