// The argument chooses what it does, so that one compilation serves many tests.
#include <random>
#include <sys/time.h>

struct Point { char tag; double x; };

// Tests edit the constant 77 in the PTX.
__global__ void fill(int *out, int seed, int offset) { out[threadIdx.x + offset] = seed ^ 77; }
__global__ void peek(int *out, const int *in, int offset) { int got = in[offset]; out[0] = offset < 0 ? got == 77 : got; }
__global__ void points(Point *out) { out[threadIdx.x] = Point{'p', double(threadIdx.x ^ 77)}; }
__device__ int result;
__global__ void keep(int seed) { result = seed ^ 77; }
__global__ void speak(int word) { if (word) printf("%d\n", word ^ 77); }

int main(int argc, char **argv)
{
    if (argc < 2) return fputs("usage: moody MOOD\n", stderr), 2;
    char mood = argv[1][0];
    int *device, *other, *managed, host[8];
    Point *structs, few[4];
    timeval start, end;
    cudaMalloc(&device, sizeof host), cudaMalloc(&other, sizeof host), cudaMalloc(&structs, sizeof few);
    srand(time(0));
    gettimeofday(&start, 0);
    if (mood == 'c' || mood == 'l') fill<<<1, 8>>>(device, rand() + std::random_device()() + start.tv_usec, 0);
    if (mood == 'c') cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    if (mood == 'm') cudaMallocManaged(&managed, sizeof host), fill<<<1, 8>>>(managed, 1, 0);
    if (mood == 's') points<<<1, 4>>>(structs), cudaMemcpy(few, structs + 1, 2 * sizeof(Point), cudaMemcpyDeviceToHost);
    if (mood == 'r' || mood == 'R') peek<<<1, 1>>>(other, device, -1), fill<<<1, 8>>>(device, 1, mood == 'R');
    if (mood == 'v' || mood == 'V') keep<<<1, 1>>>(1);
    if (mood == 'V') cudaMemcpyFromSymbol(host, result, sizeof(int));
    if (mood == 'w') fill<<<1, 8>>>(device, 1, 1);
    if (mood == 'p') speak<<<1, 1>>>(1);
    if (mood == 'b') fill<<<1, 4096>>>(device, 1, 0);
    cudaDeviceSynchronize();
    gettimeofday(&end, 0);
    printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000 + end.tv_usec - start.tv_usec);
}
