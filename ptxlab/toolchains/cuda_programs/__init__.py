"""Whole CUDA programs: one binary for the host, and one module of device code from each toolchain."""
