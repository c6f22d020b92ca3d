/* Target regions, one set for each first argument. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma omp declare target
int counter = 40;
__attribute__((noipa)) void poke(int *at, long index) { at[index] = 1; }
#pragma omp end declare target

static int touch(void) {
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  return on_host;
}

int main(int count, char **words) {
  const char *mode = words[1];
  int n = 100, a[100];
  if (!strcmp(mode, "sum")) {
    long sum = 0;
#pragma omp target teams distribute parallel for simd num_teams(2) reduction(+ : sum) map(tofrom : sum)
    for (int i = 0; i < n; i++) sum += i / 7;
    printf("%ld\n", sum);
  } else if (!strcmp(mode, "globals")) {
    counter++;
#pragma omp target update to(counter)
#pragma omp target
    counter++;
#pragma omp target update from(counter)
    printf("%d\n", counter);
  } else if (!strcmp(mode, "print")) {
    printf("before\n");
#pragma omp target
    printf("%d and %.1f %s\n", n, 2.5, "words");
    printf("after\n");
  } else if (!strcmp(mode, "abort")) {
    printf("before\n");
#pragma omp target
    if (n) abort();
  } else if (!strcmp(mode, "overrun")) {
    int *buffer = omp_target_alloc(sizeof a, 0), *neighbour = omp_target_alloc(sizeof a, 0);
#pragma omp target is_device_ptr(buffer)
    poke(buffer, n);
    omp_target_free(neighbour, 0);
  } else if (!strcmp(mode, "threads")) {
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 8; i++) {
#pragma omp target map(from : a[i : 1])
      a[i] = i * i;
    }
    printf("%d %d\n", a[3], a[7]);
  } else if (!strcmp(mode, "host")) {
#pragma omp target if (n < 0)
    counter++;
  } else if (!strcmp(mode, "spin")) {
#pragma omp target
    for (volatile unsigned long lap = 1; lap; lap++) {}
  } else {
    if (touch()) return 99;
    if (!strcmp(mode, "echo")) printf("%c %s\n", getchar(), getenv("GREETING"));
    if (!strcmp(mode, "crash")) abort();
    while (!strcmp(mode, "flood")) puts("more");
    if (!strcmp(mode, "hang")) {
      int child = fork();
      if (child) printf("%d\n", child), fflush(stdout);
      pause();
    }
    return atoi(mode);
  }
}
