#ifndef SPARSE_H
#define SPARSE_H

/* These work on arrays that the caller has mapped to the device. */
void multiply(int n, const int *starts, const int *columns, const double *values, const double *x, double *y);
double inner(int n, const double *x, const double *y);
void combine(int n, double a, const double *x, double b, double *y);

#endif
