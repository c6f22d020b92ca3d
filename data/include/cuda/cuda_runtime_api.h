/* The host's side of CUDA's runtime API, for C and C++. docs/cuda-programs.md lists what it covers.

   ptxlab/hosting/cudart serves each function that has no body here. Names and numbers are CUDA's, and those
   that later releases removed are kept, since old benchmarks use them. The structs' layouts are ptxlab's own. */
#ifndef __CUDA_RUNTIME_API_H__
#define __CUDA_RUNTIME_API_H__

#include <stddef.h>
#include "vector_types.h"

#ifndef CUDART_VERSION
#define CUDART_VERSION 13000
#endif
#define CUDARTAPI
#define CUDART_CB
#ifdef __cplusplus
#define PTXLAB_OR(value) = value
extern "C" {
#else
#define PTXLAB_OR(value)
#endif

/* Errors */

#define PTXLAB_CUDA_ERRORS(X) \
    X(cudaSuccess, 0, "no error") \
    X(cudaErrorInvalidValue, 1, "invalid argument") \
    X(cudaErrorMemoryAllocation, 2, "out of memory") \
    X(cudaErrorInitializationError, 3, "initialization error") \
    X(cudaErrorCudartUnloading, 4, "driver shutting down") \
    X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument") \
    X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument") \
    X(cudaErrorInvalidSymbol, 13, "invalid device symbol") \
    X(cudaErrorInvalidHostPointer, 16, "invalid host pointer") \
    X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer") \
    X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy") \
    X(cudaErrorInsufficientDriver, 35, "CUDA driver version is insufficient for CUDA runtime version") \
    X(cudaErrorDevicesUnavailable, 46, "CUDA-capable device(s) is/are busy or unavailable") \
    X(cudaErrorMissingConfiguration, 52, "__global__ function call is not configured") \
    X(cudaErrorInvalidDeviceFunction, 98, "invalid device function") \
    X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected") \
    X(cudaErrorInvalidDevice, 101, "invalid device ordinal") \
    X(cudaErrorInvalidKernelImage, 200, "device kernel image is invalid") \
    X(cudaErrorDeviceUninitialized, 201, "invalid device context") \
    X(cudaErrorNoKernelImageForDevice, 209, "no kernel image is available for execution on the device") \
    X(cudaErrorUnsupportedLimit, 215, "limit is not supported on this architecture") \
    X(cudaErrorInvalidPtx, 218, "a PTX JIT compilation failed") \
    X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle") \
    X(cudaErrorSymbolNotFound, 500, "named symbol not found") \
    X(cudaErrorNotReady, 600, "device not ready") \
    X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered") \
    X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch") \
    X(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated") \
    X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled") \
    X(cudaErrorSetOnActiveProcess, 708, "cannot set while device is active in this process") \
    X(cudaErrorAssert, 710, "device-side assert triggered") \
    X(cudaErrorHostMemoryAlreadyRegistered, 712, "part or all of the requested memory range is already mapped") \
    X(cudaErrorHostMemoryNotRegistered, 713, "pointer does not correspond to a registered memory region") \
    X(cudaErrorMisalignedAddress, 716, "misaligned address") \
    X(cudaErrorLaunchFailure, 719, "unspecified launch failure") \
    X(cudaErrorNotPermitted, 800, "operation not permitted") \
    X(cudaErrorNotSupported, 801, "operation not supported") \
    X(cudaErrorUnknown, 999, "unknown error")

#define PTXLAB_NUMBERED(name, number, text) name = number,
#define PTXLAB_NAMED(name, number, text) case name: return #name;
#define PTXLAB_WORDED(name, number, text) case name: return text;
typedef enum cudaError { PTXLAB_CUDA_ERRORS(PTXLAB_NUMBERED) } cudaError_t;

static __inline__ const char *cudaGetErrorName(cudaError_t error)
{
    switch (error) { PTXLAB_CUDA_ERRORS(PTXLAB_NAMED) }
    return "unrecognized error code";
}

static __inline__ const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) { PTXLAB_CUDA_ERRORS(PTXLAB_WORDED) }
    return "unrecognized error code";
}

cudaError_t cudaGetLastError(void);
cudaError_t cudaPeekAtLastError(void);

/* The device */

typedef enum cudaDeviceAttr {
    cudaDevAttrMaxThreadsPerBlock = 1, cudaDevAttrMaxBlockDimX, cudaDevAttrMaxBlockDimY, cudaDevAttrMaxBlockDimZ,
    cudaDevAttrMaxGridDimX, cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimZ, cudaDevAttrMaxSharedMemoryPerBlock,
    cudaDevAttrTotalConstantMemory, cudaDevAttrWarpSize, cudaDevAttrMaxPitch, cudaDevAttrMaxRegistersPerBlock,
    cudaDevAttrClockRate, cudaDevAttrTextureAlignment, cudaDevAttrGpuOverlap, cudaDevAttrMultiProcessorCount,
    cudaDevAttrKernelExecTimeout, cudaDevAttrIntegrated, cudaDevAttrCanMapHostMemory, cudaDevAttrComputeMode,
    cudaDevAttrConcurrentKernels = 31, cudaDevAttrEccEnabled, cudaDevAttrPciBusId, cudaDevAttrPciDeviceId,
    cudaDevAttrTccDriver, cudaDevAttrMemoryClockRate, cudaDevAttrGlobalMemoryBusWidth, cudaDevAttrL2CacheSize,
    cudaDevAttrMaxThreadsPerMultiProcessor, cudaDevAttrAsyncEngineCount, cudaDevAttrUnifiedAddressing,
    cudaDevAttrPciDomainId = 50, cudaDevAttrTexturePitchAlignment,
    cudaDevAttrComputeCapabilityMajor = 75, cudaDevAttrComputeCapabilityMinor,
    cudaDevAttrStreamPrioritiesSupported = 78, cudaDevAttrGlobalL1CacheSupported, cudaDevAttrLocalL1CacheSupported,
    cudaDevAttrMaxSharedMemoryPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor,
    cudaDevAttrManagedMemory, cudaDevAttrIsMultiGpuBoard,
    cudaDevAttrSingleToDoublePrecisionPerfRatio = 87, cudaDevAttrPageableMemoryAccess,
    cudaDevAttrConcurrentManagedAccess, cudaDevAttrComputePreemptionSupported,
    cudaDevAttrCooperativeLaunch = 95, cudaDevAttrMaxSharedMemoryPerBlockOptin = 97,
    cudaDevAttrMaxBlocksPerMultiprocessor = 106, cudaDevAttrReservedSharedMemoryPerBlock = 111,
    cudaDevAttrMemoryPoolsSupported = 115
} cudaDeviceAttr;

#define PTXLAB_CUDA_PROPERTIES(X) \
    X(size_t, sharedMemPerBlock, MaxSharedMemoryPerBlock) \
    X(size_t, sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin) \
    X(size_t, sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor) \
    X(size_t, reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock) \
    X(size_t, totalConstMem, TotalConstantMemory) \
    X(size_t, memPitch, MaxPitch) \
    X(size_t, textureAlignment, TextureAlignment) \
    X(size_t, texturePitchAlignment, TexturePitchAlignment) \
    X(int, major, ComputeCapabilityMajor) \
    X(int, minor, ComputeCapabilityMinor) \
    X(int, multiProcessorCount, MultiProcessorCount) \
    X(int, warpSize, WarpSize) \
    X(int, regsPerBlock, MaxRegistersPerBlock) \
    X(int, regsPerMultiprocessor, MaxRegistersPerMultiprocessor) \
    X(int, maxThreadsPerBlock, MaxThreadsPerBlock) \
    X(int, maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor) \
    X(int, maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor) \
    X(int, clockRate, ClockRate) \
    X(int, memoryClockRate, MemoryClockRate) \
    X(int, memoryBusWidth, GlobalMemoryBusWidth) \
    X(int, l2CacheSize, L2CacheSize) \
    X(int, deviceOverlap, GpuOverlap) \
    X(int, asyncEngineCount, AsyncEngineCount) \
    X(int, concurrentKernels, ConcurrentKernels) \
    X(int, kernelExecTimeoutEnabled, KernelExecTimeout) \
    X(int, integrated, Integrated) \
    X(int, canMapHostMemory, CanMapHostMemory) \
    X(int, computeMode, ComputeMode) \
    X(int, ECCEnabled, EccEnabled) \
    X(int, pciBusID, PciBusId) \
    X(int, pciDeviceID, PciDeviceId) \
    X(int, pciDomainID, PciDomainId) \
    X(int, tccDriver, TccDriver) \
    X(int, unifiedAddressing, UnifiedAddressing) \
    X(int, managedMemory, ManagedMemory) \
    X(int, isMultiGpuBoard, IsMultiGpuBoard) \
    X(int, streamPrioritiesSupported, StreamPrioritiesSupported) \
    X(int, globalL1CacheSupported, GlobalL1CacheSupported) \
    X(int, localL1CacheSupported, LocalL1CacheSupported) \
    X(int, singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio) \
    X(int, pageableMemoryAccess, PageableMemoryAccess) \
    X(int, concurrentManagedAccess, ConcurrentManagedAccess) \
    X(int, computePreemptionSupported, ComputePreemptionSupported) \
    X(int, cooperativeLaunch, CooperativeLaunch) \
    X(int, memoryPoolsSupported, MemoryPoolsSupported)

#define PTXLAB_MEMBER(type, member, attribute) type member;
typedef struct cudaDeviceProp {
    char name[256];
    size_t totalGlobalMem;
    int maxThreadsDim[3], maxGridSize[3];
    PTXLAB_CUDA_PROPERTIES(PTXLAB_MEMBER)
} cudaDeviceProp;

typedef enum cudaComputeMode {
    cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited, cudaComputeModeExclusiveProcess
} cudaComputeMode;
typedef enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize } cudaLimit;
typedef enum cudaFuncCache {
    cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual
} cudaFuncCache;
typedef enum cudaSharedMemConfig {
    cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte
} cudaSharedMemConfig;
enum {
    cudaDeviceScheduleAuto = 0, cudaDeviceScheduleSpin = 1, cudaDeviceScheduleYield = 2,
    cudaDeviceScheduleBlockingSync = 4, cudaDeviceBlockingSync = 4, cudaDeviceMapHost = 8,
    cudaDeviceLmemResizeToMax = 16, cudaCpuDeviceId = -1, cudaInvalidDeviceId = -2
};

cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaRuntimeGetVersion(int *version);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaChooseDevice(int *device, const cudaDeviceProp *wanted);
cudaError_t cudaGetDeviceFlags(unsigned *flags);
cudaError_t cudaSetDeviceFlags(unsigned flags);
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr which, int device);
cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer);
cudaError_t cudaDeviceSynchronize(void);
cudaError_t cudaDeviceReset(void);
cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit which);
cudaError_t cudaDeviceSetLimit(cudaLimit which, size_t value);
cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache *config);
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache config);
cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig *config);
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig config);
cudaError_t cudaThreadSynchronize(void);
cudaError_t cudaThreadExit(void);
cudaError_t cudaThreadGetLimit(size_t *value, cudaLimit which);
cudaError_t cudaThreadSetLimit(cudaLimit which, size_t value);
cudaError_t cudaThreadGetCacheConfig(cudaFuncCache *config);
cudaError_t cudaThreadSetCacheConfig(cudaFuncCache config);
cudaError_t cudaPtxlabDescribeDevice(char *name, int size, size_t *bytes, int device);

#define PTXLAB_ASKED(type, member, attribute) \
    if (!cudaDeviceGetAttribute(&value, cudaDevAttr##attribute, device)) properties->member = (type)value;
static __inline__ cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
    int value, axis;
    cudaError_t error = cudaPtxlabDescribeDevice(properties->name, 256, &properties->totalGlobalMem, device);
    if (error) return error;
    for (axis = 0; axis < 3; axis++) {
        cudaDeviceGetAttribute(&properties->maxThreadsDim[axis], (cudaDeviceAttr)(cudaDevAttrMaxBlockDimX + axis), device);
        cudaDeviceGetAttribute(&properties->maxGridSize[axis], (cudaDeviceAttr)(cudaDevAttrMaxGridDimX + axis), device);
    }
    PTXLAB_CUDA_PROPERTIES(PTXLAB_ASKED)
    return cudaSuccess;
}

/* Streams and events */

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef void (*cudaStreamCallback_t)(cudaStream_t stream, cudaError_t status, void *data);
typedef void (*cudaHostFn_t)(void *data);
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaEventDefault 0
#define cudaEventBlockingSync 1
#define cudaEventDisableTiming 2

cudaError_t cudaStreamCreate(cudaStream_t *stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority);
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags PTXLAB_OR(0));
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *data, unsigned flags);
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data);
cudaError_t cudaEventCreate(cudaEvent_t *event);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream PTXLAB_OR(0));
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end);

/* Memory */

typedef enum cudaMemcpyKind {
    cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault
} cudaMemcpyKind;
typedef enum cudaMemoryType {
    cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged
} cudaMemoryType;
typedef enum cudaMemoryAdvise {
    cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly, cudaMemAdviseSetPreferredLocation,
    cudaMemAdviseUnsetPreferredLocation, cudaMemAdviseSetAccessedBy, cudaMemAdviseUnsetAccessedBy
} cudaMemoryAdvise;
typedef struct cudaPointerAttributes {
    cudaMemoryType type;
    int device;
    void *devicePointer, *hostPointer;
} cudaPointerAttributes;
typedef struct cudaExtent { size_t width, height, depth; } cudaExtent;
typedef struct cudaPos { size_t x, y, z; } cudaPos;
typedef struct cudaPitchedPtr { void *ptr; size_t pitch, xsize, ysize; } cudaPitchedPtr;
typedef struct cudaMemcpy3DParms {
    void *srcArray;
    cudaPos srcPos;
    cudaPitchedPtr srcPtr;
    void *dstArray;
    cudaPos dstPos;
    cudaPitchedPtr dstPtr;
    cudaExtent extent;
    cudaMemcpyKind kind;
} cudaMemcpy3DParms;
#define cudaHostAllocDefault 0
#define cudaHostAllocPortable 1
#define cudaHostAllocMapped 2
#define cudaHostAllocWriteCombined 4
#define cudaHostRegisterDefault 0
#define cudaHostRegisterPortable 1
#define cudaHostRegisterMapped 2
#define cudaMemAttachGlobal 1
#define cudaMemAttachHost 2
#define cudaMemAttachSingle 4

cudaError_t cudaMemGetInfo(size_t *available, size_t *total);
cudaError_t cudaMalloc(void **pointer, size_t size);
cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream);
cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height);
cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags PTXLAB_OR(cudaMemAttachGlobal));
cudaError_t cudaMallocHost(void **pointer, size_t size);
cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags);
cudaError_t cudaFree(void *pointer);
cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream);
cudaError_t cudaFreeHost(void *pointer);
cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags);
cudaError_t cudaHostUnregister(void *pointer);
cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer);
cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size, int device, cudaStream_t stream PTXLAB_OR(0));
cudaError_t cudaMemAdvise(const void *pointer, size_t size, cudaMemoryAdvise advice, int device);
cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *pointer, size_t size PTXLAB_OR(0),
                                     unsigned flags PTXLAB_OR(cudaMemAttachSingle));

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind kind);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream PTXLAB_OR(0));
cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind);
cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream PTXLAB_OR(0));
cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *copy);
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream PTXLAB_OR(0));
cudaError_t cudaMemset(void *pointer, int value, size_t size);
cudaError_t cudaMemsetAsync(void *pointer, int value, size_t size, cudaStream_t stream PTXLAB_OR(0));
cudaError_t cudaMemset2D(void *pointer, size_t pitch, int value, size_t width, size_t height);
cudaError_t cudaMemset2DAsync(void *pointer, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream PTXLAB_OR(0));

static __inline__ cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth)
{
    cudaExtent extent = {width, height, depth};
    return extent;
}

static __inline__ cudaPos make_cudaPos(size_t x, size_t y, size_t z)
{
    cudaPos position = {x, y, z};
    return position;
}

static __inline__ cudaPitchedPtr make_cudaPitchedPtr(void *pointer, size_t pitch, size_t xsize, size_t ysize)
{
    cudaPitchedPtr pitched = {pointer, pitch, xsize, ysize};
    return pitched;
}

static __inline__ cudaError_t cudaMalloc3D(cudaPitchedPtr *pitched, cudaExtent extent)
{
    pitched->xsize = extent.width, pitched->ysize = extent.height;
    return cudaMallocPitch(&pitched->ptr, &pitched->pitch, extent.width, extent.height * extent.depth);
}

static __inline__ cudaError_t cudaMemset3D(cudaPitchedPtr pitched, int value, cudaExtent extent)
{
    cudaError_t error = cudaSuccess;
    size_t z, slice = pitched.pitch * pitched.ysize;
    for (z = 0; z < extent.depth && !error; z++)
        error = cudaMemset2D((char *)pitched.ptr + z * slice, pitched.pitch, value, extent.width, extent.height);
    return error;
}

/* Symbols */

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol);
cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol);
cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset PTXLAB_OR(0),
                               cudaMemcpyKind kind PTXLAB_OR(cudaMemcpyHostToDevice));
cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset PTXLAB_OR(0),
                                 cudaMemcpyKind kind PTXLAB_OR(cudaMemcpyDeviceToHost));
cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream PTXLAB_OR(0));
cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream PTXLAB_OR(0));

/* Kernels */

typedef struct cudaFuncAttributes {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA, maxDynamicSharedSizeBytes,
        preferredShmemCarveout;
} cudaFuncAttributes;
typedef enum cudaFuncAttribute {
    cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout
} cudaFuncAttribute;
typedef enum cudaSharedCarveout {
    cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxL1 = 0, cudaSharedmemCarveoutMaxShared = 100
} cudaSharedCarveout;

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *kernel);
cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute which, int value);
cudaError_t cudaFuncSetCacheConfig(const void *kernel, cudaFuncCache config);
cudaError_t cudaFuncSetSharedMemConfig(const void *kernel, cudaSharedMemConfig config);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads, size_t shared);
cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared PTXLAB_OR(0),
                             cudaStream_t stream PTXLAB_OR(0));
/* clang makes `<<<...>>>` a call of one of these two, by the release of CUDA that it assumes. */
cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared PTXLAB_OR(0), cudaStream_t stream PTXLAB_OR(0));
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared PTXLAB_OR(0), cudaStream_t stream PTXLAB_OR(0));

#ifdef __cplusplus
}
#include "cuda_runtime_templates.h"
#endif
#endif
