"""A real Kubernetes cluster that needs no Docker and no registry; see docs/local-cluster.md."""
