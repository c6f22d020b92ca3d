// Sorts integers on one stream and doubles on another.
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "sort.h"

template <class Key> struct Job {
    unsigned count;
    Key *host, *device;
    cudaStream_t stream;
    double sum = 0;

    explicit Job(unsigned count) : count(count)
    {
        cudaStreamCreate(&stream);
        cudaMallocHost(&host, count * sizeof(Key));
        cudaMalloc(&device, count * sizeof(Key));
        for (unsigned index = 0; index < count; index++)
            sum += host[index] = Key(std::rand() % 100000) / 4;
        cudaMemcpyAsync(device, host, count * sizeof(Key), cudaMemcpyHostToDevice, stream);
        sort_keys(device, count, stream);
        cudaMemcpyAsync(host, device, count * sizeof(Key), cudaMemcpyDeviceToHost, stream);
    }

    bool finish(const char *name)
    {
        bool is_right = cudaStreamSynchronize(stream) == cudaSuccess;
        for (unsigned index = 0; index < count; index++) {
            is_right &= index == 0 || host[index - 1] <= host[index];
            sum -= host[index];
        }
        is_right &= sum == 0;
        std::printf("%s: median %.2f, %s\n", name, double(host[count / 2]), is_right ? "sorted" : "WRONG");
        cudaFreeHost(host);
        cudaFree(device);
        cudaStreamDestroy(stream);
        return is_right;
    }
};

int main(int argc, char **argv)
{
    unsigned count = 1u << (argc > 1 ? std::atoi(argv[1]) : 10);
    std::srand(std::time(nullptr));
    Job<int> integers(count);
    Job<double> doubles(count);
    return !(integers.finish("int") & doubles.finish("double"));
}
