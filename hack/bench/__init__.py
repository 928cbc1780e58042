"""Measures the operator beside a bare script and the last release. docs/performance.md has the method."""
