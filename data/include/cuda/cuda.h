/* Programs include this by habit. ptxlab offers the runtime API, and none of the driver's. */
#define CUDA_VERSION 13000
#include "cuda_runtime.h"
