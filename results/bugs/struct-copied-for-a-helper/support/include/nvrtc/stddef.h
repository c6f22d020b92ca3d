/* NVRTC has no standard headers. It knows size_t, ptrdiff_t and NULL by itself. */
#ifndef offsetof
#define offsetof __builtin_offsetof
#endif
