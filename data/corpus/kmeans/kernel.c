#include <ptxlab.h>

enum { FEATURES = 4 };
struct Model { float centres[16][FEATURES]; int count; };

static float squared_distance(const float *a, const float *b) {
  float sum = 0;
  for (int f = 0; f < FEATURES; f++) sum += (a[f] - b[f]) * (a[f] - b[f]);
  return sum;
}

KERNEL void assign(struct Model model, const float *points, int *labels, int n) {
  int i = global_id();
  if (i >= n) return;
  int label = 0;
  float best = INFINITY;
  for (int k = 0; k < model.count; k++) {
    float distance = squared_distance(points + i * FEATURES, model.centres[k]);
    if (distance < best) {
      best = distance;
      label = k;
    }
  }
  labels[i] = label;
}
