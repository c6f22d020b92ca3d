struct Orbit {
  double axis, eccentricity, inclination, node, perigee, anomaly;
};

constexpr double MU = 398600.4418, TWO_PI = 6.283185307179586;

__device__ double eccentric_anomaly(double mean, double e) {
  mean -= TWO_PI * floor(mean / TWO_PI);
  double anomaly = e < 0.6 ? mean : TWO_PI / 2;
  for (int round = 0; round < 20; round++) {
    double step = (anomaly - e * sin(anomaly) - mean) / (1 - e * cos(anomaly));
    anomaly -= step;
    if (fabs(step) < 1e-10) break;
  }
  return anomaly;
}

__device__ void rotate(double &x, double &y, double angle) {
  double s, c;
  sincos(angle, &s, &c);
  double turned = c * x - s * y;
  y = s * x + c * y;
  x = turned;
}

__device__ double3 position(const Orbit &orbit, double seconds) {
  double a = orbit.axis, e = orbit.eccentricity;
  double anomaly = eccentric_anomaly(orbit.anomaly + sqrt(MU / (a * a * a)) * seconds, e);
  double3 p = make_double3(a * (cos(anomaly) - e), a * sqrt(1 - e * e) * sin(anomaly), 0);
  rotate(p.x, p.y, orbit.perigee);
  rotate(p.y, p.z, orbit.inclination);
  rotate(p.x, p.y, orbit.node);
  return p;
}

// How near each piece of debris comes to a station, at a few moments.
__global__ void closest_approach(Orbit station, const Orbit *debris, double *nearest, double interval, int moments,
                                 int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Orbit own = debris[i];
  double least = INFINITY;
  for (int k = 0; k < moments; k++) {
    double3 p = position(own, k * interval), q = position(station, k * interval);
    least = fmin(least, sqrt((p.x - q.x) * (p.x - q.x) + (p.y - q.y) * (p.y - q.y) + (p.z - q.z) * (p.z - q.z)));
  }
  nearest[i] = least;
}
