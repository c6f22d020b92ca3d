"""A function's blocks, loops and liveness, and what refers to what."""
