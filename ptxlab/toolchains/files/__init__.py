"""Code that comes as a file of PTX or LLVM IR: as a benchmark, or as a toolchain beside one."""
