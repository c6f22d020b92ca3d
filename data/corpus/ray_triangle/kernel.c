#include <ptxlab.h>

struct Vector { float x, y, z; };
struct Ray { struct Vector origin, direction; };
struct Triangle { struct Vector a, b, c; };
struct Scene { struct Triangle triangles[8]; int count; float far; };

static struct Vector minus(struct Vector a, struct Vector b) {
  struct Vector d = {a.x - b.x, a.y - b.y, a.z - b.z};
  return d;
}
static struct Vector cross(struct Vector a, struct Vector b) {
  struct Vector c = {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
  return c;
}
static float dot(struct Vector a, struct Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

/* The Moller-Trumbore test, with back faces culled. */
static bool intersect(struct Ray ray, struct Triangle t, float *distance) {
  struct Vector ab = minus(t.b, t.a), ac = minus(t.c, t.a), p = cross(ray.direction, ac);
  float determinant = dot(ab, p);
  if (determinant <= 0) return false;
  struct Vector s = minus(ray.origin, t.a);
  float u = dot(s, p);
  if (u < 0 || u > determinant) return false;
  struct Vector q = cross(s, ab);
  float v = dot(ray.direction, q);
  if (v < 0 || u + v > determinant) return false;
  *distance = dot(ac, q) / determinant;
  return *distance > 0;
}

KERNEL void trace(struct Scene scene, const struct Ray *rays, float *depth, int n) {
  int i = global_id();
  if (i >= n) return;
  struct Ray ray = rays[i];
  float nearest = scene.far, distance;
  for (int k = 0; k < scene.count; k++)
    if (intersect(ray, scene.triangles[k], &distance) && distance < nearest) nearest = distance;
  depth[i] = nearest;
}
