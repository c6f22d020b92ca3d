#include <cstdint>

enum class Hand { HighCard, Pair, TwoPair, Trips, Straight, Flush, FullHouse, Quads, StraightFlush };

struct Card {
  uint8_t code;

  __device__ int rank() const { return code % 13; }
  __device__ int suit() const { return code / 13; }
};

// The ace is rank 12, and also counts below the two.
__device__ bool has_straight(unsigned ranks) {
  ranks = ranks << 1 | ranks >> 12;
  return ranks & ranks >> 1 & ranks >> 2 & ranks >> 3 & ranks >> 4;
}

template <int N> __device__ Hand classify(const Card (&cards)[N]) {
  unsigned suits[4] = {};
  for (Card card : cards) suits[card.suit()] |= 1u << card.rank();

  bool flush = false;
  for (unsigned ranks : suits)
    if (__popc(ranks) >= 5) {
      if (has_straight(ranks)) return Hand::StraightFlush;
      flush = true;
    }

  int pairs = 0, trips = 0;
  for (int rank = 0; rank < 13; rank++) {
    int held = 0;
    for (unsigned ranks : suits) held += ranks >> rank & 1;
    switch (held) {
      case 4: return Hand::Quads;
      case 3: trips++; break;
      case 2: pairs++; break;
    }
  }
  if (trips && trips + pairs > 1) return Hand::FullHouse;
  if (flush) return Hand::Flush;
  if (has_straight(suits[0] | suits[1] | suits[2] | suits[3])) return Hand::Straight;
  if (trips) return Hand::Trips;
  return pairs > 1 ? Hand::TwoPair : pairs ? Hand::Pair : Hand::HighCard;
}

struct Deal {
  Card seen[6];
};

// Counts the last cards that would raise each hand to a better kind.
__global__ void count_outs(const Deal *deals, int *outs, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Deal deal = deals[i];
  Card cards[7];
  uint64_t gone = 0;
  for (int k = 0; k < 6; k++) {
    cards[k] = deal.seen[k];
    gone |= 1ull << cards[k].code;
  }
  Hand now = classify(deal.seen);
  int count = 0;
  for (uint8_t code = 0; code < 52; code++) {
    if (gone >> code & 1) continue;
    cards[6] = {code};
    count += classify(cards) > now;
  }
  outs[i] = count;
}
