#include <ptxlab.h>

struct Span { int low, high; };
typedef int (*Measure)(struct Span);

static NOINLINE int length(struct Span s) { return s.high - s.low; }
NOINLINE int middle(struct Span s) { return (s.low + s.high) / 2; }
static NOINLINE int twice_low(struct Span s) { return 2 * s.low; }
static NOINLINE int twice_high(struct Span s) { return 2 * s.high; }

KERNEL void callee_linkage(const struct Span *spans, int *out, int n) {
  int i = global_id();
  if (i >= n) return;
  struct Span s = spans[i];
  Measure measure = s.low & 1 ? twice_low : twice_high;
  out[i] = length(s) + middle(s) + measure(s);
}
