#include <ptxlab.h>

enum { MAX_DIMS = 8 };
struct View { float *data; unsigned sizes[MAX_DIMS], strides[MAX_DIMS]; int dims; };

INLINE float *element(const struct View *v, unsigned index) {
  unsigned offset = 0;
  for (int d = v->dims - 1; d >= 0; d--) {
    offset += index % v->sizes[d] * v->strides[d];
    index /= v->sizes[d];
  }
  return v->data + offset;
}

KERNEL void add(struct View a, struct View b, struct View out, int n) {
  int i = global_id();
  if (i < n) *element(&out, i) = *element(&a, i) + *element(&b, i);
}
