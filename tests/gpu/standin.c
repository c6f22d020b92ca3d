/* A libcuda.so.1 for tests. cuda-bindings finds each driver function through this one, and standin.py has them. */
#include <stdint.h>

int PyGILState_Ensure(void);
void PyGILState_Release(int);
void *PyImport_ImportModule(const char *);
void *PyObject_CallMethod(void *, const char *, const char *, ...);
void *PyLong_AsVoidPtr(void *);
void PyErr_Print(void);

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
  int state = PyGILState_Ensure();
  void *module = PyImport_ImportModule("tests.gpu.standin");
  void *address = module ? PyObject_CallMethod(module, "address_of", "s", name) : 0;
  if (!address) PyErr_Print();
  *function = address ? PyLong_AsVoidPtr(address) : 0;
  PyGILState_Release(state);
  if (status) *status = !*function;
  return 0;
}
