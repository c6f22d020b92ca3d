// Uses each family of runtime calls, and prints the line of each expectation that fails.
#include <cuda_profiler_api.h>
#include <nvml.h>
#include <omp.h>
#include <pthread.h>

#define EXPECT(condition) (void)((condition) || (failures++, printf("line %d\n", __LINE__)))
#define OK(call) EXPECT((call) == cudaSuccess)
#define FAILS(call, error) (call, EXPECT(cudaGetLastError() == error && cudaGetLastError() == cudaSuccess))

int failures;
extern "C" int count_devices(void);
int other_file(int *device);

struct Pair { int first; float second; };  // as large as the pointer that GCC passes for it
struct Wide { char tag; double values[3]; int *out; };
struct Empty {};
struct Node { int *target; int value; };

static __constant__ int factor = 2;
__device__ int table[4] = {10, 11, 12, 13};  // no kernel names it
__device__ int total;
__managed__ int counter = 5, spread[4];

static __global__ void scale(int *values) { values[threadIdx.x] *= factor; }
__global__ void add(int *values, int step) { atomicAdd(&total, values[threadIdx.x] += step); }
__global__ void add(float *values) { values[threadIdx.x] += 0.5f; }
__global__ void count(int *values) { values[threadIdx.x] = atomicAdd(&counter, 1) >= 7; }
__global__ void connect_to(Node *node, int *target) { node->target = target + 1, node->value = 4; }

extern "C" __global__ void kinds(signed char c, Pair pair, short s, Empty, Wide wide, bool b, float4 v, double d)
{
    pair.first += threadIdx.x;  // each thread has its own
    wide.out[threadIdx.x] = c + pair.first + pair.second + s + wide.tag + wide.values[2] + b + v.w + d;
}

__global__ void __launch_bounds__(64) reverse(int *values)
{
    extern __shared__ int held[];
    held[15000 + threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = held[15000 + blockDim.x - 1 - threadIdx.x];
}

template <class F> __global__ void apply(F function) { function(threadIdx.x); }

int fetched(const int *device)
{
    int value = -1;
    OK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDefault));
    return value;
}

void device()
{
    cudaDeviceProp properties;
    int value;
    size_t limit;
    unsigned clock;
    nvmlDevice_t card;
    cudaFuncCache cache;
    OK(cudaGetDeviceProperties(&properties, 0));
    EXPECT(properties.major == 9 && properties.warpSize == 32 && properties.maxThreadsDim[2] == 64);
    EXPECT(properties.sharedMemPerBlock == 48 << 10 && properties.totalGlobalMem >> 30 && properties.name[0]);
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
    EXPECT(value == properties.multiProcessorCount && count_devices() == 1 && omp_get_wtime() > 0);
    EXPECT(!nvmlDeviceGetHandleByIndex(0, &card) && !nvmlDeviceGetClockInfo(card, NVML_CLOCK_MEM, &clock));
    EXPECT(clock == properties.memoryClockRate / 1000);
    FAILS(cudaSetDevice(1), cudaErrorInvalidDevice);
    FAILS(cudaGetDeviceProperties(&properties, 1), cudaErrorInvalidDevice);
    OK(cudaThreadSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    OK(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    OK(cudaThreadSetCacheConfig(cudaFuncCachePreferL1));
    OK(cudaDeviceGetCacheConfig(&cache));
    EXPECT(limit == 16 << 20 && cache == cudaFuncCachePreferL1);
    OK(cudaProfilerStart());
    EXPECT(rsqrtf(value) < 1 && exp(float(value - 132)) == 1);
}

void errors(int *values)
{
    void *huge;
    pthread_t thread;
    EXPECT(cudaMalloc(&huge, size_t(1) << 60) == cudaErrorMemoryAllocation);
    OK(cudaDeviceSynchronize());
    pthread_create(&thread, 0, [](void *) { return OK(cudaGetLastError()), (void *)0; }, 0);
    pthread_join(thread, 0);
    EXPECT(!strcmp(cudaGetErrorString(cudaPeekAtLastError()), "out of memory"));
    EXPECT(!strcmp(cudaGetErrorName(cudaGetLastError()), "cudaErrorMemoryAllocation"));
    FAILS(cudaFree(values + 1), cudaErrorInvalidValue);
    FAILS(cudaFreeHost(values), cudaErrorInvalidValue);
    FAILS(cudaMemset(values, 0, 257), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(&huge, &thread, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(values, &huge, 4, (cudaMemcpyKind)7), cudaErrorInvalidMemcpyDirection);
    FAILS(cudaMemcpyToSymbol(failures, &huge, 4), cudaErrorInvalidSymbol);
    FAILS(cudaMemcpyToSymbol(total, &huge, 8), cudaErrorInvalidValue);
    FAILS((scale<<<1, 2000>>>(values)), cudaErrorInvalidConfiguration);
    FAILS((scale<<<0, 1>>>(values)), cudaErrorInvalidConfiguration);
    FAILS((reverse<<<1, 4, 60100>>>(values)), cudaErrorInvalidValue);
    OK(cudaFree(0));
}

void boxes()
{
    char host[2][3][4], back[2][3][4] = {};
    for (int index = 0; index < 24; index++) host[index / 12][index / 4 % 3][index % 4] = index;
    cudaPitchedPtr box;
    OK(cudaMalloc3D(&box, make_cudaExtent(4, 3, 2)));
    OK(cudaMemset3D(box, 99, make_cudaExtent(4, 3, 2)));
    cudaMemcpy3DParms copy = {0};
    copy.srcPtr = make_cudaPitchedPtr(host, 4, 4, 3), copy.srcPos = make_cudaPos(1, 1, 0), copy.dstPtr = box;
    copy.extent = make_cudaExtent(2, 2, 2), copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    OK(cudaMemcpy2D(back, 4, box.ptr, box.pitch, 4, 6, cudaMemcpyDeviceToHost));
    EXPECT(box.pitch == 512 && back[0][0][0] == 5 && back[1][1][1] == 22 && back[1][2][0] == 99);
    FAILS(cudaMemcpy2D(back, 2, box.ptr, box.pitch, 4, 6, cudaMemcpyDeviceToHost), cudaErrorInvalidPitchValue);
}

void shared_with_the_host()
{
    int *pinned, *mapped;
    float *managed;
    cudaPointerAttributes attributes;
    OK(cudaHostAlloc(&pinned, 16, cudaHostAllocMapped));
    OK(cudaHostGetDevicePointer(&mapped, pinned, 0));
    OK(cudaMallocManaged(&managed, 16));
    OK(cudaMemPrefetchAsync(managed, 16, 0));
    pinned[1] = 21, managed[1] = 1;
    scale<<<1, 4>>>(mapped);
    add<<<1, 4>>>(managed);
    EXPECT(counter == 5);
    counter = 7;
    count<<<1, 4>>>(spread);
    OK(cudaThreadSynchronize());
    EXPECT(pinned[1] == 42 && managed[1] == 1.5f && counter == 11 && spread[3] == 1);
    OK(cudaPointerGetAttributes(&attributes, managed + 1));
    EXPECT(attributes.type == cudaMemoryTypeManaged);
    OK(cudaFreeHost(pinned));
    OK(cudaFree(managed));
}

void symbols(int *values)
{
    int three = 3, *address, sum;
    size_t size;
    OK(cudaGetSymbolAddress((void **)&address, table));
    OK(cudaGetSymbolSize(&size, table));
    OK(cudaMemcpyToSymbol(table, &three, 4, 4));
    OK(cudaMemcpy(values, address, size, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpyToSymbol(factor, &three, 4));
    scale<<<1, 4>>>(values);
    EXPECT(other_file(values) == 150 && fetched(values + 1) == 9);
    int step = 1;
    void *arguments[] = {&values, &step};
    OK(cudaLaunchKernel((void (*)(int *, int))add, 1, 2, arguments));
    OK(cudaMemcpyFromSymbol(&sum, total, 4));
    EXPECT(sum == 161);
}

void queues(int *values)
{
    cudaStream_t stream;
    cudaEvent_t start, stop;
    float time;
    int calls = 0;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&stop, cudaEventBlockingSync));
    OK(cudaEventRecord(start, stream));
    FAILS(cudaEventElapsedTime(&time, start, stop), cudaErrorInvalidResourceHandle);
    OK(cudaMemsetAsync(values, 1, 4, stream));
    OK(cudaLaunchHostFunc(stream, [](void *calls) { ++*(int *)calls; }, &calls));
    OK(cudaEventRecord(stop, stream));
    OK(cudaStreamWaitEvent(0, stop));
    OK(cudaEventSynchronize(stop));
    OK(cudaEventElapsedTime(&time, start, stop));
    EXPECT(time > 0 && calls == 1 && fetched(values) == 0x01010101);
    OK(cudaStreamDestroy(stream));
    FAILS(cudaStreamSynchronize(stream), cudaErrorInvalidResourceHandle);
}

void launches(int *values)
{
    kinds<<<1, 2>>>(-1, Pair{20, 300}, -4000, Empty{}, Wide{5, {0, 0, 60000}, values}, true, make_float4(0, 0, 0, 7), 8);
    EXPECT(fetched(values) == 56340 && fetched(values + 1) == 56341);
    cudaFuncAttributes attributes;
    int grid, block;
    OK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 60100));
    OK(cudaFuncGetAttributes(&attributes, reverse));
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, reverse));
    EXPECT(attributes.maxThreadsPerBlock == 64 && attributes.numRegs > 0 && block == 64 && grid >= 132);
    reverse<<<1, 2, 60100>>>(values);
    EXPECT(fetched(values) == 56341);

    // GCC 12 numbers these 1, 2 and 3, and clang 1, 1 and 2.
    char small = 3;
    double large = 40;
    apply<<<1, 1>>>([=] __device__(int index) { values[index] = 1; });
    apply<<<1, 1>>>([=] __device__(long index) { values[index] = 10 * values[index] + small; });
    apply<<<1, 1>>>([=] __device__(long index) { values[index] = small * values[index] + large; });
    EXPECT(fetched(values) == 79);

    // Each compiler's run has other addresses by now.
    Node *node, back;
    int *target;
    OK(cudaMalloc(&target, 8));
    OK(cudaMalloc(&node, sizeof *node));
    connect_to<<<1, 1>>>(node, target);
    add<<<1, 1>>>(&node->value, 1);
    OK(cudaMemcpy(&back, node, sizeof back, cudaMemcpyDeviceToHost));
    EXPECT(back.target == target + 1 && back.value == 5);
}

int main()
{
    int *values, first;
    OK(cudaMalloc(&values, 256));
    device(), errors(values), boxes(), shared_with_the_host(), symbols(values), queues(values), launches(values);
    OK(cudaThreadExit());
    FAILS(cudaFree(values), cudaErrorInvalidValue);
    OK(cudaMemcpyFromSymbol(&first, factor, 4));
    EXPECT(first == 2);
    printf("%d failures\n", failures);
    return failures;
}
