/* Each region has frames or atomics that some pass could get wrong. The exit status names a wrong one. */
struct Pair { double a; int b; };
static int in[64], out[64];

#pragma omp declare target
__attribute__((noinline)) int summed(int seed, int n) { /* a frame that unrolling frees */
  int w[6];
#pragma GCC unroll 1
  for (int j = 0; j < 6; j++) w[j] = seed * j + n;
  int s = 0;
#pragma GCC unroll 1
  for (int j = 0; j < 6; j++) s += w[j] * w[5 - j];
  return s;
}
__attribute__((noinline)) int last_lane(int *from, int n) { /* one lane stores, and all of them load */
  volatile int last = -1;
#pragma omp simd
  for (int i = 0; i < n; i++)
    if (i == n - 3) last = from[i];
  return last;
}
__attribute__((noinline)) int counted(int n) { /* the master lane alone updates the frame */
  int count = 1;
#pragma omp atomic
  count += n;
#pragma omp atomic write
  count = count + 2;
  return count;
}
__attribute__((noinline)) void turn(struct Pair *p) { p->b = -p->b; }
__attribute__((noinline)) int mixed(int n) { /* a callee has one slot, and another is free */
  struct Pair p = {1.5, n};
  volatile int own = 3 * n;
  turn(&p);
  return p.b + own;
}
#pragma omp end declare target

int main(void) {
  for (int i = 0; i < 64; i++) in[i] = 3 * i + 1;
  double sum = 0;
  float tiny = 0;
  int most = 0, team = 0;
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(2) map(out) reduction(+ : sum) map(to : in)
  for (int i = 0; i < 8; i++) {
    out[i] = summed(in[i], i) + last_lane(in, 20 + i) + counted(i) + mixed(i);
    sum += in[i];
  }
  for (int i = 0; i < 8; i++)
    if (out[i] != summed(in[i], i) + in[17 + i] + 3 + 3 * i) return 1;
  if (sum != 92) return 2;

#pragma omp target parallel for simd num_threads(2) map(tiny) reduction(max : most) map(to : in)
  for (int i = 0; i < 6; i++) {
#pragma omp atomic
    tiny += 0x1p-140f;
    most = in[i] > most ? in[i] : most;
  }
  if (tiny != 6 * 0x1p-140f || most != 16) return 3;

#pragma omp target map(team, sum)
  {
    int shared[2] = {5, 0}; /* the other threads reach this frame */
#pragma omp parallel num_threads(2) shared(shared)
    {
      double mine;
#pragma omp atomic capture
      mine = sum += 1;
#pragma omp atomic
      shared[1] += shared[0] + (int)mine;
    }
    team = shared[1];
  }
  return team == 10 + 93 + 94 ? 0 : 4;
}
