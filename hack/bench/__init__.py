"""Measures the operator beside a bare script: `make bench`. docs/performance.md has the method."""
