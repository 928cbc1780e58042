"""Manifests on the user's disk, checked with no cluster."""
