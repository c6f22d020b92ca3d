struct Table { float c[N]; };

__attribute__((nvptx_kernel)) void modified(struct Table t, int i, int j, float *out) {
  t.c[i] = 1.0f;
  *out = t.c[j];
}
