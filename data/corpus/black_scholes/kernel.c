#include <ptxlab.h>

struct Market { float rate, volatility; };
struct Prices { float call, put; };

static float normal_cdf(float x) { return 0.5f * erfcf(-x * (float)M_SQRT1_2); }

static struct Prices price(struct Market m, float spot, float strike, float years) {
  float spread = m.volatility * sqrtf(years);
  float d1 = (logf(spot / strike) + m.rate * years) / spread + 0.5f * spread;
  float discounted = strike * expf(-m.rate * years);
  float call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
  struct Prices prices = {call, call - spot + discounted};
  return prices;
}

KERNEL void black_scholes(struct Market market, const float *spot, const float *strike, const float *years,
                          struct Prices *prices, int n) {
  int i = global_id();
  if (i < n) prices[i] = price(market, spot[i], strike[i], years[i]);
}
