/* The few calls of NVIDIA's management library by which benchmarks print a card's clocks. */
#pragma once
#include "cuda_runtime_api.h"

typedef enum nvmlReturn_enum { NVML_SUCCESS, NVML_ERROR_INVALID_ARGUMENT = 2, NVML_ERROR_UNKNOWN = 999 } nvmlReturn_t;
typedef enum nvmlClockType_enum { NVML_CLOCK_GRAPHICS, NVML_CLOCK_SM, NVML_CLOCK_MEM } nvmlClockType_t;
typedef struct nvmlDevice_st *nvmlDevice_t;

static __inline__ nvmlReturn_t nvmlInit(void) { return NVML_SUCCESS; }
static __inline__ nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }

static __inline__ const char *nvmlErrorString(nvmlReturn_t status)
{
    return status == NVML_SUCCESS ? "Success" : status == NVML_ERROR_UNKNOWN ? "Unknown Error" : "Invalid Argument";
}

static __inline__ nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device)
{
    *device = (nvmlDevice_t)1;
    return index ? NVML_ERROR_INVALID_ARGUMENT : NVML_SUCCESS;
}

static __inline__ nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *bus, nvmlDevice_t *device)
{
    return nvmlDeviceGetHandleByIndex(bus ? 0 : 1, device);
}

/* The card's highest clock, in MHz. */
static __inline__ nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t which, unsigned *clock)
{
    int kilohertz;
    if (!device) return NVML_ERROR_INVALID_ARGUMENT;
    if (cudaDeviceGetAttribute(&kilohertz, which == NVML_CLOCK_MEM ? cudaDevAttrMemoryClockRate : cudaDevAttrClockRate, 0))
        return NVML_ERROR_UNKNOWN;
    *clock = (unsigned)kilohertz / 1000;
    return NVML_SUCCESS;
}
#define nvmlDeviceGetMaxClockInfo nvmlDeviceGetClockInfo
