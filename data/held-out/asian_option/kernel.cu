#include <cstdint>

// A 64-bit congruential generator, whose output is a shifted and rotated part of its state.
class Random {
  uint64_t state;
  float spare;
  bool has_spare = false;

  __device__ uint32_t next() {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    uint32_t mixed = (state >> 18 ^ state) >> 27, by = state >> 59;
    return mixed >> by | mixed << (-by & 31);
  }

 public:
  __device__ explicit Random(uint64_t seed) : state(seed), spare(0.0f) {}

  __device__ float uniform() { return ((next() >> 9) + 0.5f) / (1 << 23); }

  __device__ float normal() {
    has_spare = !has_spare;
    if (!has_spare) return spare;
    float radius = sqrtf(-2.0f * logf(uniform())), s, c;
    sincosf(6.2831853f * uniform(), &s, &c);
    spare = radius * s;
    return radius * c;
  }
};

// Heston's model, in which the variance is itself random.
struct Market {
  float spot, rate, variance, reversion, level, vol_of_vol, correlation;
};

struct Contract {
  float strike, years;
  int fixings;
  bool is_call;

  __device__ float payoff(float mean) const { return fmaxf(is_call ? mean - strike : strike - mean, 0.0f); }
};

__device__ float mean_price(Market market, const Contract &contract, Random &random) {
  float dt = contract.years / contract.fixings, sum = 0.0f;
  float independent = sqrtf(1.0f - market.correlation * market.correlation);
  for (int k = 0; k < contract.fixings; k++) {
    float v = fmaxf(market.variance, 0.0f), spread = sqrtf(v * dt);
    float z = random.normal();
    float w = market.correlation * z + independent * random.normal();
    market.spot *= expf((market.rate - 0.5f * v) * dt + spread * z);
    market.variance += market.reversion * (market.level - v) * dt + market.vol_of_vol * spread * w;
    sum += market.spot;
  }
  return sum / contract.fixings;
}

__global__ void simulate(Market market, Contract contract, const uint64_t *seeds, float *values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Random random(seeds[i]);
  values[i] = expf(-market.rate * contract.years) * contract.payoff(mean_price(market, contract, random));
}
