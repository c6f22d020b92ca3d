/* The part of <stdlib.h> that a kernel can call on every toolchain. */
#ifndef PTXLAB_STDLIB_H
#define PTXLAB_STDLIB_H

#include <stddef.h>

#ifndef __CUDACC_RTC__ /* which declares them by itself */
void *malloc(size_t);
void free(void *);
static inline int abs(int x) { return x < 0 ? -x : x; }
static inline long labs(long x) { return x < 0 ? -x : x; }
#endif

#endif
