#include <cstdint>

// Recursive descent over +, -, *, ~ and brackets, in 64-bit integers that wrap around.
class Parser {
  const char *next;

  __device__ bool accept(char wanted) {
    if (*next != wanted) return false;
    next++;
    return true;
  }

  __device__ uint64_t number() {
    uint64_t value = 0;
    while (*next >= '0' && *next <= '9') value = 10 * value + (*next++ - '0');
    return value;
  }

  __device__ uint64_t factor() {
    switch (*next) {
      case '-': next++; return -factor();
      case '~': next++; return ~factor();
      case '(': {
        next++;
        uint64_t value = sum();
        accept(')');
        return value;
      }
      default: return number();
    }
  }

  __device__ uint64_t product() {
    uint64_t value = factor();
    while (accept('*')) value *= factor();
    return value;
  }

 public:
  __device__ explicit Parser(const char *text) : next(text) {}

  __device__ uint64_t sum() {
    uint64_t value = product();
    for (;;) {
      if (accept('+')) value += product();
      else if (accept('-')) value -= product();
      else return value;
    }
  }
};

__global__ void evaluate(const char *text, const int *starts, uint64_t *values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] = Parser(text + starts[i]).sum();
}
