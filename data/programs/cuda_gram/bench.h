#ifndef BENCH_H
#define BENCH_H

void *bench_array(size_t elements, size_t size);
void bench_start(void);
void bench_report(const char *who);
double bench_error(double expected, double found);

#endif
