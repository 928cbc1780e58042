"""Measures the operator beside a bare script and the last release. docs/figures.md has the method."""
