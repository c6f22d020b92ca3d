"""Joining a compiler's PTX with the libraries that it calls."""
