"""Checks against other people's agents and datasets, on the local cluster. See docs/harbor.md."""
