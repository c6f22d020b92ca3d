"""Benchmarks, studies, the pipeline, the cache and the results folder."""
