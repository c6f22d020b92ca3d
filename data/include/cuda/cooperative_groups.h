/* The groups that need no cooperative launch: a block, and its tiles of up to a warp. */
#pragma once
#include "cuda_runtime.h"

#define PTXLAB_METHOD __device__ __forceinline__

namespace cooperative_groups {

struct thread_block {
  static PTXLAB_METHOD void sync() { __syncthreads(); }
  static PTXLAB_METHOD unsigned thread_rank() { return (+threadIdx.z * +blockDim.y + +threadIdx.y) * +blockDim.x + +threadIdx.x; }
  static PTXLAB_METHOD unsigned num_threads() { return +blockDim.x * +blockDim.y * +blockDim.z; }
  static PTXLAB_METHOD unsigned size() { return num_threads(); }
  static PTXLAB_METHOD dim3 group_index() { return dim3(+blockIdx.x, +blockIdx.y, +blockIdx.z); }
  static PTXLAB_METHOD dim3 thread_index() { return dim3(+threadIdx.x, +threadIdx.y, +threadIdx.z); }
  static PTXLAB_METHOD dim3 dim_threads() { return dim3(+blockDim.x, +blockDim.y, +blockDim.z); }
  static PTXLAB_METHOD dim3 group_dim() { return dim_threads(); }
};

template <unsigned width, class Parent = void> struct thread_block_tile {
  static_assert(width <= 32, "ptxlab's cooperative groups have no tile wider than a warp");
  static PTXLAB_METHOD constexpr unsigned num_threads() { return width; }
  static PTXLAB_METHOD constexpr unsigned size() { return width; }
  static PTXLAB_METHOD unsigned thread_rank() { return thread_block::thread_rank() % width; }
  static PTXLAB_METHOD unsigned meta_group_rank() { return thread_block::thread_rank() / width; }
  static PTXLAB_METHOD unsigned meta_group_size() { return (thread_block::size() + width - 1) / width; }
  static PTXLAB_METHOD void sync() { __syncwarp(lanes()); }
  template <class T> static PTXLAB_METHOD T shfl(T x, int lane) { return __shfl_sync(lanes(), x, lane, width); }
  template <class T> static PTXLAB_METHOD T shfl_up(T x, int by) { return __shfl_up_sync(lanes(), x, by, width); }
  template <class T> static PTXLAB_METHOD T shfl_down(T x, int by) { return __shfl_down_sync(lanes(), x, by, width); }
  template <class T> static PTXLAB_METHOD T shfl_xor(T x, int by) { return __shfl_xor_sync(lanes(), x, by, width); }
  static PTXLAB_METHOD int any(int condition) { return __any_sync(lanes(), condition); }
  static PTXLAB_METHOD int all(int condition) { return __all_sync(lanes(), condition); }
  static PTXLAB_METHOD unsigned ballot(int condition) { return (__ballot_sync(lanes(), condition) & lanes()) >> first(); }

 private:
  static PTXLAB_METHOD unsigned first() { return thread_block::thread_rank() & 31 & -width; }
  static PTXLAB_METHOD unsigned lanes() { return ~0u >> (32 - width) << first(); }
};

PTXLAB_DEVICE thread_block this_thread_block() { return {}; }
template <unsigned width> PTXLAB_DEVICE thread_block_tile<width> tiled_partition(const thread_block &) { return {}; }
template <class Group> PTXLAB_DEVICE void sync(const Group &) { Group::sync(); }

}
