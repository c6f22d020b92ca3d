"""clang with LLVM's NVPTX back end."""
