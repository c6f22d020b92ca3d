/* The part of <string.h> that a kernel can call. */
#ifndef PTXLAB_STRING_H
#define PTXLAB_STRING_H

#include <stddef.h>

void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t);

#endif
