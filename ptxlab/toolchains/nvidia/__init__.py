"""NVRTC, and finding NVIDIA's libraries."""
