"""A Benchmark, from its spec to a stored catalog."""
