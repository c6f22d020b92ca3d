"""A small subset of Python that LLVM compiles. It knows nothing of PTX; `engine/` is written in it."""
