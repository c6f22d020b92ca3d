/* CUDA's complex numbers: a float2 or a double2, and functions of them for the host and the device. */
#pragma once
#include "cuda_runtime.h"

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

/* `f` is the suffix of the float forms. The quotient scales its operands, so that no square overflows. */
#define PTXLAB_COMPLEX(Z, T, f)                                                                             \
    PTXLAB_BOTH Z make_##Z(T x, T y) { Z z; z.x = x; z.y = y; return z; }                                   \
    PTXLAB_BOTH T cuCreal##f(Z z) { return z.x; }                                                           \
    PTXLAB_BOTH T cuCimag##f(Z z) { return z.y; }                                                           \
    PTXLAB_BOTH T cuCabs##f(Z z) { return hypot##f(z.x, z.y); }                                             \
    PTXLAB_BOTH Z cuConj##f(Z z) { return make_##Z(z.x, -z.y); }                                            \
    PTXLAB_BOTH Z cuCadd##f(Z a, Z b) { return make_##Z(a.x + b.x, a.y + b.y); }                            \
    PTXLAB_BOTH Z cuCsub##f(Z a, Z b) { return make_##Z(a.x - b.x, a.y - b.y); }                            \
    PTXLAB_BOTH Z cuCmul##f(Z a, Z b) { return make_##Z(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }    \
    PTXLAB_BOTH Z cuCfma##f(Z a, Z b, Z c) { return cuCadd##f(cuCmul##f(a, b), c); }                        \
    PTXLAB_BOTH Z cuCdiv##f(Z a, Z b) {                                                                     \
        T scale = 1 / (fabs##f(b.x) + fabs##f(b.y));                                                        \
        Z c = make_##Z(b.x * scale, -b.y * scale), top = cuCmul##f(make_##Z(a.x * scale, a.y * scale), c);  \
        T by = 1 / (c.x * c.x + c.y * c.y);                                                                 \
        return make_##Z(top.x * by, top.y * by);                                                            \
    }
PTXLAB_COMPLEX(cuFloatComplex, float, f)
PTXLAB_COMPLEX(cuDoubleComplex, double, )

PTXLAB_BOTH cuComplex make_cuComplex(float x, float y) { return make_cuFloatComplex(x, y); }
PTXLAB_BOTH cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) { return make_cuDoubleComplex(z.x, z.y); }
PTXLAB_BOTH cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) { return make_cuFloatComplex(z.x, z.y); }
