#include <cstdint>

constexpr int QUERY = 12, READ = 32;

struct Scoring {
  int match, mismatch, open, extend;

  __device__ int operator()(int a, int b) const { return a == b ? match : mismatch; }
};

// Two bits for each base.
struct Strand {
  uint64_t bits;

  __device__ int operator[](int k) const { return bits >> 2 * k & 3; }
};

struct Alignment {
  int score, end;
};

__device__ Alignment align(Strand query, Strand read, const Scoring &scoring) {
  int above[QUERY + 1] = {}, gap_above[QUERY + 1] = {};
  Alignment best = {0, 0};
  for (int r = 0; r < READ; r++) {
    int diagonal = 0, gap_left = 0;
    for (int q = 1; q <= QUERY; q++) {
      gap_above[q] = max(gap_above[q] - scoring.extend, above[q] - scoring.open);
      gap_left = max(gap_left - scoring.extend, above[q - 1] - scoring.open);
      int cell = max(max(diagonal + scoring(query[q - 1], read[r]), 0), max(gap_above[q], gap_left));
      diagonal = above[q];
      above[q] = cell;
      if (cell > best.score) best = {cell, r};
    }
  }
  return best;
}

__global__ void search(Strand query, Scoring scoring, const Strand *reads, Alignment *found, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) found[i] = align(query, reads[i], scoring);
}
