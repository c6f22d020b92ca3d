/* The part of <stdio.h> that a kernel can call. The driver prints the text after the launch. */
#ifndef PTXLAB_STDIO_H
#define PTXLAB_STDIO_H

#include <stddef.h>

#ifndef __CUDACC_RTC__ /* which declares it by itself */
int printf(const char *, ...);
#endif
#if defined __clang__ || defined __CUDACC_RTC__
static inline int puts(const char *text) { return printf("%s\n", text); }
static inline int putchar(int c) { return printf("%c", c), (unsigned char)c; }
#else /* newlib has them */
int puts(const char *);
int putchar(int);
#endif

#endif
