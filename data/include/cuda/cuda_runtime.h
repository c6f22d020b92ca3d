/* CUDA's keywords, types and device functions. Every CUDA source gets this first, as it does from nvcc.
 *
 * clang knows the keywords as attributes. For GCC and NVRTC the preprocessor leaves them in place: NVRTC knows
 * them, and ptxlab rewrites them for GCC. NVRTC has its own types and device functions too.
 */
#pragma once

#ifdef __CUDA__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#if __has_attribute(grid_constant)
#define __grid_constant__ __attribute__((grid_constant))
#else
#define __grid_constant__
#endif
#elif defined __CUDACC__
#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __shared__ __shared__
#define __constant__ __constant__
#define __managed__ __device__
#else /* a C++ source that only calls the runtime */
#define __global__
#define __device__
#define __host__
#endif
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef __cplusplus
#include <new>
#endif

#if defined __CUDA__ && __clang_major__ < 15 /* later releases have the keyword */
#include <memory>                            /* which spells an attribute so */
#define __noinline__ __attribute__((noinline))
#endif

#define CUDART_VERSION 13000
/* Helper headers test for these, and they keep out a toolkit's own headers that -I has put first. */
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__
#define PTXLAB_DEVICE static __device__ __forceinline__
#define PTXLAB_BOTH static __host__ __device__ __forceinline__
/* An inline PTX operand's constraint. GCC has one letter for every register. */
#if defined __clang__ || defined __CUDACC_RTC__
#define PTXLAB_REG(letter) #letter
#else
#define PTXLAB_REG(letter) "r"
#endif

#ifndef __CUDACC_RTC__
#include "cuda_runtime_api.h"
#ifdef __CUDACC__
#include "ptxlab/arithmetic.h"
#include "ptxlab/atomics.h"
#include "ptxlab/threads.h"
#endif
#endif

#ifdef __CUDA__
/* CUDA gives the host these too. They are templates so that a C library's own, where it has them, are preferred. */
#define PTXLAB_ON_HOST(name, value) \
    template <class = void> double name(double x) { return value; } \
    template <class = void> float name##f(float x) { return value; }
PTXLAB_ON_HOST(rsqrt, 1 / sqrt(x))
PTXLAB_ON_HOST(rcbrt, 1 / cbrt(x))
PTXLAB_ON_HOST(sinpi, sin(M_PI * x))
PTXLAB_ON_HOST(cospi, cos(M_PI * x))
PTXLAB_ON_HOST(normcdf, erfc(-x * M_SQRT1_2) / 2)
#endif
