/* nvptx has none of the _FloatN types that the host's C library would declare functions for. */
#include <features.h>
#include <bits/long-double.h>

#define __HAVE_FLOAT16 0
#define __HAVE_FLOAT32 0
#define __HAVE_FLOAT32X 0
#define __HAVE_FLOAT64 0
#define __HAVE_FLOAT64X 0
#define __HAVE_FLOAT128 0
#define __HAVE_FLOAT128X 0
