"""Device functions written in Python and compiled by Numba."""
