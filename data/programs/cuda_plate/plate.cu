// Explicit steps of the heat equation on a plate with fixed edges and a few heaters.
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        cudaError_t status = (call);                                                               \
        if (status != cudaSuccess) {                                                               \
            std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status));   \
            std::exit(1);                                                                          \
        }                                                                                          \
    } while (0)

constexpr int TILE_X = 32, TILE_Y = 8, HEATERS = 3;

// A view of pitched memory, which kernels take by value.
struct Plate {
    float *cells;
    size_t pitch;
    int width, height;

    __host__ __device__ float &at(int x, int y) const
    {
        return reinterpret_cast<float *>(reinterpret_cast<char *>(cells) + y * pitch)[x];
    }

    __host__ __device__ bool is_inner(int x, int y) const
    {
        return x > 0 && y > 0 && x < width - 1 && y < height - 1;
    }
};

struct Heater {
    float x, y, radius, power;
};

struct Heating {
    Heater heaters[HEATERS];
    float step;
};

__constant__ float weights[3][3];
__device__ int hottest;  // the bits of a temperature, which is never negative

__host__ __device__ float supplied(const Heating &heating, int x, int y)
{
    float sum = 0;
    for (int index = 0; index < HEATERS; index++) {
        const Heater &heater = heating.heaters[index];
        float dx = (x - heater.x) / heater.radius, dy = (y - heater.y) / heater.radius;
        sum += heater.power * expf(-(dx * dx + dy * dy));
    }
    return sum * heating.step;
}

__global__ void __launch_bounds__(TILE_X *TILE_Y) diffuse(Plate from, Plate to, Heating heating)
{
    __shared__ float tile[TILE_Y + 2][TILE_X + 2];
    int left = blockIdx.x * TILE_X, top = blockIdx.y * TILE_Y;
    for (int row = threadIdx.y; row < TILE_Y + 2; row += TILE_Y)
        for (int column = threadIdx.x; column < TILE_X + 2; column += TILE_X) {
            int x = min(max(left + column - 1, 0), from.width - 1);
            int y = min(max(top + row - 1, 0), from.height - 1);
            tile[row][column] = from.at(x, y);
        }
    __syncthreads();

    int x = left + threadIdx.x, y = top + threadIdx.y;
    if (!to.is_inner(x, y))
        return;
    float sum = 0;
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            sum += weights[row][column] * tile[threadIdx.y + row][threadIdx.x + column];
    to.at(x, y) = sum + supplied(heating, x, y);
}

// A warp for each row.
__global__ void survey(Plate plate, float *row_sums)
{
    int y = blockIdx.x * blockDim.y + threadIdx.y;
    if (y >= plate.height)
        return;
    float sum = 0, most = 0;
    for (int x = threadIdx.x; x < plate.width; x += 32) {
        sum += plate.at(x, y);
        most = fmaxf(most, plate.at(x, y));
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        sum += __shfl_down_sync(0xffffffff, sum, distance);
        most = fmaxf(most, __shfl_down_sync(0xffffffff, most, distance));
    }
    if (threadIdx.x == 0) {
        row_sums[y] = sum;
        atomicMax(&hottest, __float_as_int(most));
    }
}

static const float host_weights[3][3] = {{0.05f, 0.1f, 0.05f}, {0.1f, 0.4f, 0.1f}, {0.05f, 0.1f, 0.05f}};

static Plate on_device(const std::vector<float> &cells, int width, int height)
{
    Plate plate = {nullptr, 0, width, height};
    size_t row = width * sizeof(float);
    CHECK(cudaMallocPitch(&plate.cells, &plate.pitch, row, height));
    CHECK(cudaMemcpy2D(plate.cells, plate.pitch, cells.data(), row, row, height, cudaMemcpyHostToDevice));
    return plate;
}

static std::vector<float> on_host(const Plate &plate)
{
    std::vector<float> cells(size_t(plate.width) * plate.height);
    size_t row = plate.width * sizeof(float);
    CHECK(cudaMemcpy2D(cells.data(), row, plate.cells, plate.pitch, row, plate.height, cudaMemcpyDeviceToHost));
    return cells;
}

// The cells along the diagonal in which `after` is not one step from `before`.
static int mistakes(std::vector<float> before, std::vector<float> after, const Plate &shape, const Heating &heating)
{
    Plate from = {before.data(), shape.width * sizeof(float), shape.width, shape.height}, to = from;
    to.cells = after.data();
    int count = 0;
    for (int place = 1; from.is_inner(place, place); place++) {
        float sum = supplied(heating, place, place);
        for (int row = 0; row < 3; row++)
            for (int column = 0; column < 3; column++)
                sum += host_weights[row][column] * from.at(place + column - 1, place + row - 1);
        count += !(std::fabs(to.at(place, place) - sum) <= 1e-4f * sum);
    }
    return count;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        std::fprintf(stderr, "usage: plate WIDTH HEIGHT STEPS\n");
        return 2;
    }
    int width = std::atoi(argv[1]), height = std::atoi(argv[2]), steps = std::atoi(argv[3]);

    std::vector<float> cells(size_t(width) * height);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            cells[size_t(y) * width + x] = 20.0f + (x * 7 + y * 13) % 11;
    Plate from = on_device(cells, width, height), to = on_device(cells, width, height);

    Heating heating = {{}, 0.5f};
    for (int index = 0; index < HEATERS; index++) {
        float share = (index + 1.0f) / (HEATERS + 1);
        heating.heaters[index] = {share * width, share * height, 0.1f * width, 10.0f * (index + 1)};
    }
    CHECK(cudaMemcpyToSymbol(weights, host_weights, sizeof host_weights));
    CHECK(cudaFuncSetCacheConfig(diffuse, cudaFuncCachePreferShared));

    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    dim3 block(TILE_X, TILE_Y), grid((width + TILE_X - 1) / TILE_X, (height + TILE_Y - 1) / TILE_Y);
    CHECK(cudaEventRecord(start));
    for (int step = 0; step < steps; step++) {
        diffuse<<<grid, block>>>(from, to, heating);
        CHECK(cudaGetLastError());
        std::swap(from, to);
    }
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, start, stop));

    float *device_sums, peak;
    std::vector<float> row_sums(height);
    CHECK(cudaMalloc(&device_sums, height * sizeof(float)));
    survey<<<grid.y, block>>>(from, device_sums);
    CHECK(cudaMemcpy(row_sums.data(), device_sums, height * sizeof(float), cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpyFromSymbol(&peak, hottest, sizeof peak));
    double total = 0;
    for (float sum : row_sums)
        total += sum;

    int wrong = mistakes(on_host(to), on_host(from), from, heating);
    std::printf("%d steps in %.3f ms\n", steps, milliseconds);
    std::printf("mean %.4f, peak %.4f, %d mistakes\n", total / width / height, peak, wrong);

    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(stop));
    CHECK(cudaFree(device_sums));
    CHECK(cudaFree(from.cells));
    CHECK(cudaFree(to.cells));
    return wrong != 0;
}
