"""Tooling for working on Proctor: the local cluster, generators and benchmarks."""
