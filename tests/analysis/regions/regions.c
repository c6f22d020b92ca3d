/* clang.ptx is what clang 22 keeps of this with -O2 -fopenmp --offload-arch=sm_90 -foffload-lto -save-temps. */
static double a[64];

#pragma omp declare target
__attribute__((noinline)) double square(double x) { return x * x; }
#pragma omp end declare target

void fill(int n) {
#pragma omp target teams distribute parallel for simd map(a)
  for (int i = 0; i < n; i++) a[i] = i;
}

int main(void) {
  double sum = 0;
  fill(64);
#pragma omp target teams distribute parallel for map(a)
  for (int i = 0; i < 64; i++) a[i] = square(a[i]);
#pragma omp target parallel for map(a, sum)
  for (int i = 0; i < 64; i++) {
#pragma omp atomic
    sum += a[i];
  }
  return sum != 85344;
}
