"""One service per Benchmark and per run: it reads the cluster, asks the reconciler, and acts."""
