// The squares of the next row that earlier queens attack, one bit for each.
struct Attacks {
  unsigned columns, rising, falling;

  __device__ unsigned any() const { return columns | rising | falling; }
  __device__ Attacks with(unsigned queen) const {
    return {columns | queen, (rising | queen) << 1, (falling | queen) >> 1};
  }
};

__device__ int completions(Attacks attacks, const unsigned char *allowed, int rows) {
  if (rows == 0) return 1;
  int count = 0;
  for (unsigned open = *allowed & ~attacks.any(); open; open &= open - 1)
    count += completions(attacks.with(open & -open), allowed + 1, rows - 1);
  return count;
}

// Counts the ways to place a queen in each row of a board that has holes.
__global__ void count_placements(const unsigned char *boards, int *counts, int size, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) counts[i] = completions(Attacks{}, boards + i * size, size);
}
