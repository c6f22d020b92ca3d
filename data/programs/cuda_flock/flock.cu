// Each bird steers towards its neighbours' places and speeds, and away from those that are too near.
#include <chrono>
#include <cstdio>
#include <cstdlib>

struct Bird {
    float2 place, speed;
    short age;
};

struct Rules {
    float sight, cohesion, alignment, separation, step;
};

struct Steer {
    const Bird *birds;
    Bird *next;
    int count;
    Rules rules;

    __device__ void operator()(int own) const
    {
        Bird bird = birds[own];
        float2 push = make_float2(0, 0);
        for (int index = 0; index < count; index++) {
            const Bird &other = birds[index];
            float dx = other.place.x - bird.place.x, dy = other.place.y - bird.place.y;
            float distance = dx * dx + dy * dy;
            float weight = fmaxf(1 - distance / (rules.sight * rules.sight), 0);
            float pull = rules.cohesion - rules.separation / (distance + 1);
            push.x += weight * (pull * dx + rules.alignment * (other.speed.x - bird.speed.x));
            push.y += weight * (pull * dy + rules.alignment * (other.speed.y - bird.speed.y));
        }
        bird.speed.x += push.x / count, bird.speed.y += push.y / count;
        bird.age++;
        next[own] = bird;
    }
};

struct Fly {
    Bird *birds;
    float step;

    __device__ void operator()(int own) const
    {
        birds[own].place.x += step * birds[own].speed.x;
        birds[own].place.y += step * birds[own].speed.y;
    }
};

template <class Action> __global__ void for_all(int count, Action action)
{
    for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x)
        action(index);
}

template <class Action> void launch(int count, Action action)
{
    for_all<<<(count + 63) / 64, 64>>>(count, action);
}

int main(int argc, char **argv)
{
    int count = argc > 1 ? std::atoi(argv[1]) : 96, steps = argc > 2 ? std::atoi(argv[2]) : 3;
    Bird *birds, *next;
    if (cudaMallocManaged(&birds, count * sizeof(Bird)) || cudaMallocManaged(&next, count * sizeof(Bird)))
        return 1;
    for (int index = 0; index < count; index++) {
        float2 place = make_float2(10 + index * 37 % 101, 10 + index * 59 % 89);
        birds[index] = {place, make_float2(1 + index % 5, 2 + index % 3), 0};
    }

    Rules rules = {30.0f, 0.2f, 0.8f, 4.0f, 0.5f};
    auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < steps; step++) {
        launch(count, Steer{birds, next, count, rules});
        launch(count, Fly{next, rules.step});
        Bird *old = birds;
        birds = next, next = old;
    }
    if (cudaError_t status = cudaDeviceSynchronize()) {
        std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
        return 1;
    }
    std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

    double x = 0, y = 0;
    for (int index = 0; index < count; index++)
        x += birds[index].place.x, y += birds[index].place.y;
    std::printf("the flock is at %.4f, %.4f after %.3f s\n", x / count, y / count, took.count());
    cudaFree(birds);
    cudaFree(next);
}
