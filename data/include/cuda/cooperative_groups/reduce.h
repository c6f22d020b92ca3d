/* A reduction across a tile, which leaves the result in each of its threads. */
#pragma once
#include "../cooperative_groups.h"

namespace cooperative_groups {

#define PTXLAB_FUNCTOR(name, expression) \
  template <class T> struct name { PTXLAB_METHOD T operator()(T a, T b) const { return expression; } };
PTXLAB_FUNCTOR(plus, a + b)
PTXLAB_FUNCTOR(less, b < a ? b : a)
PTXLAB_FUNCTOR(greater, a < b ? b : a)
PTXLAB_FUNCTOR(bit_and, a & b)
PTXLAB_FUNCTOR(bit_or, a | b)
PTXLAB_FUNCTOR(bit_xor, a ^ b)

template <unsigned width, class Parent, class T, class Operation>
PTXLAB_DEVICE T reduce(const thread_block_tile<width, Parent> &tile, T x, Operation operation) {
  for (int distance = width / 2; distance > 0; distance /= 2) x = operation(x, tile.shfl_xor(x, distance));
  return x;
}

}
