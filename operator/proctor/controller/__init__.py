"""The operator. kopf wakes a controller for each Benchmark and each run: `handlers` is where to start."""
