/* The driver's API, called directly. Each mode prints the statuses and the values that it gets. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef unsigned long size;
typedef void *handle;
int cuInit(int), cuCtxCreate_v2(handle *, int, int), cuCtxSynchronize(void), cuGraphCreate(handle *, int);
int cuModuleLoadData(handle *, const void *), cuModuleLoad(handle *, const char *);
int cuModuleGetFunction(handle *, handle, const char *), cuFuncGetAttribute(int *, int, handle);
int cuMemAlloc_v2(int **, size), cuMemAllocManaged(int **, size, int), cuMemFree_v2(void *);
int cuMemcpyHtoD_v2(void *, void *, size), cuMemcpyDtoH_v2(void *, void *, size), cuMemcpy2D_v2(void *);
int cuMemsetD32_v2(void *, int, size), cuDeviceGetAttribute(int *, int, int);
int cuOccupancyMaxPotentialBlockSize(int *, int *, handle, void *, size, int);
int cuLaunchKernel(handle, int, int, int, int, int, int, int, handle, void **, void **);
int cuStreamCreate(handle *, int), cuStreamAddCallback(handle, void (*)(handle, int, void *), void *, int);
int cuEventCreate(handle *, int), cuEventRecord(handle, handle), cuEventElapsedTime(float *, handle, handle);

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .entry bump(.param .u64 p) .maxntid 96, 1, 1\n"
                          "{ .reg .u64 %p; ld.param.u64 %p, [p]; red.add.u32 [%p], 1; ret; }\n";
static handle module, bump;

static int launch(int *at, int threads) { return cuLaunchKernel(bump, 1, 1, 1, threads, 1, 1, 0, 0, (void *[]){&at}, 0); }
static void called(handle stream, int status, void *at) { printf("callback %d %d\n", status, launch(at, 1)); }

int main(int count, char **words) {
  const char *mode = words[1];
  handle context, stream, start, end;
  int *at, values[6] = {0}, grid, block;
  cuInit(0), cuCtxCreate_v2(&context, 0, 0);
  if (count > 2 ? cuModuleLoad(&module, words[2]) : cuModuleLoadData(&module, ptx)) return 1;
  cuModuleGetFunction(&bump, module, "bump"), cuMemAlloc_v2(&at, sizeof values), cuMemsetD32_v2(at, 5, 6);
  launch(at, 2);
  if (!strcmp(mode, "attributes")) {
    cuDeviceGetAttribute(values, 16, 0), cuFuncGetAttribute(values + 1, 0, bump);
    cuOccupancyMaxPotentialBlockSize(&grid, &block, bump, 0, 0, 0);
    printf("%d %d %d %d %d\n", values[0], values[1], grid, block, launch(at, 97));
  } else if (!strcmp(mode, "refusals")) {
    printf("%d ", cuMemcpyHtoD_v2(at + 1, values, sizeof values));
    printf("%d ", cuMemFree_v2(at + 1));
    printf("%d ", cuMemAlloc_v2(&at, 1ul << 50));
    printf("%d\n", cuModuleGetFunction(&bump, module, "absent"));
  } else if (!strcmp(mode, "managed")) {
    cuMemAllocManaged(&at, 8, 1), at[1] = 10, launch(at + 1, 3), cuCtxSynchronize();
    printf("%d\n", at[1]);
  } else if (!strcmp(mode, "rectangle")) { /* the first column of two rows of three, into the last of three of two */
    size copy[] = {0, 0, 2, 0, (size)at, 0, 12, 4, 1, 1, (size)values, 0, 0, 8, 4, 2};
    cuMemcpy2D_v2(copy);
    printf("%d %d %d %d\n", values[1], values[2], values[3], values[5]);
  } else if (!strcmp(mode, "streams")) {
    float elapsed = -1;
    cuStreamCreate(&stream, 0), cuEventCreate(&start, 0), cuEventCreate(&end, 0), cuEventRecord(start, stream);
    printf("%d\n", cuEventElapsedTime(&elapsed, start, end));
    cuStreamAddCallback(stream, called, at, 0), cuEventRecord(end, stream);
    cuEventElapsedTime(&elapsed, start, end), cuMemcpyDtoH_v2(values, at, 4);
    printf("%d %d\n", values[0], elapsed > 0);
  } else if (!strcmp(mode, "fork")) {
    if (!fork()) _exit(launch(at, 1));
    wait(&grid), cuMemcpyDtoH_v2(values, at, 4);
    printf("%d %d\n", WEXITSTATUS(grid), values[0]);
  } else if (!strcmp(mode, "ignores")) {
    printf("%d ", launch(at + 6, 1));
    printf("%d\n", cuCtxSynchronize());
  } else if (!strcmp(mode, "wide")) {
    launch(at, 64);
  } else if (!strcmp(mode, "wild")) {
    cuMemcpyDtoH_v2((void *)8, at, 4);
  } else if (!strcmp(mode, "graph")) {
    cuGraphCreate(&stream, 0);
  }
}
