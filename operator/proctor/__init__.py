"""Proctor runs AI-agent benchmarks on Kubernetes."""
