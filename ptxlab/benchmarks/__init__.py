"""Benchmarks: their sources and cases, where a case's values lie in memory, and checking the outputs."""
