// In the style of Rodinia: tiles in shared memory, structs, constant tables and old habits.
#include <assert.h>
#include <float.h>
#include <stdio.h>
#include <vector>

#define BLOCK_SIZE 8
#define CLAMP(x, low, high) x = (x < (low)) ? low : ((x > (high)) ? high : x)

typedef struct latLong { float lat, lng; } LatLong;
struct Node { int starting, no_of_edges; };

FILE *fp;
int *data, rows;
std::vector<LatLong> locations;
__constant__ float weights[3] = {0.25f, 0.5f, 0.25f};
__device__ unsigned visits = 5;

__device__ __host__ int maximum(int a, int b) { return a > b ? a : b; }

__global__ void blur_tile(float *in, float *out, int cols) {
  __shared__ float tile[BLOCK_SIZE][BLOCK_SIZE], across[BLOCK_SIZE][BLOCK_SIZE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int index = (__mul24(blockIdx.y, BLOCK_SIZE) + ty) * cols + blockIdx.x * BLOCK_SIZE + tx;
  tile[ty][tx] = in[index];
  __syncthreads();
  across[ty][tx] = 0;
  for (int k = -1; k <= 1; k++) {
    int x = tx + k;
    CLAMP(x, 0, BLOCK_SIZE - 1);
    across[ty][tx] += weights[k + 1] * tile[ty][x];
  }
  __syncthreads();
  out[index] = across[maximum(ty - 1, 0)][tx];
}

__global__ void euclid(LatLong *d_locations, float *d_distances, int numRecords, LatLong target) {
  int globalId = blockDim.x * (gridDim.x * blockIdx.y + blockIdx.x) + threadIdx.x;
  assert(numRecords > 0);
  if (globalId < numRecords) {
    LatLong *p = d_locations + globalId;
    d_distances[globalId] = (float)sqrt((target.lat - p->lat) * (target.lat - p->lat) + powf(target.lng - p->lng, 2));
  }
}

__global__ void expand(Node *nodes, int *edges, bool *frontier, int *cost, unsigned *seen, int count) {
  int tid = blockIdx.x * blockDim.x + threadIdx.x;
  if (tid < count && frontier[tid]) {
    for (int i = nodes[tid].starting; i < nodes[tid].starting + nodes[tid].no_of_edges; i++) atomicMin(&cost[edges[i]], tid);
    atomicMax(seen, atomicInc(&visits, 1000));
  }
}

extern __shared__ float partial[];

__global__ void total(const float *in, float *sums) {
  unsigned tid = threadIdx.x;
  partial[tid] = in[blockIdx.x * blockDim.x + tid];
  for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
    __syncthreads();
    if (tid < s) partial[tid] += partial[tid + s];
  }
  if (tid == 0) sums[blockIdx.x] = partial[0];
}

void run(float *in, float *out) {
  dim3 blockDim(BLOCK_SIZE, BLOCK_SIZE), gridDim;
  fscanf(fp, "%u", &gridDim.x);
  blur_tile<<< gridDim, blockDim >>>(in, out, rows);
}
