"""A task's way to the outside: the sidecar in its Pod, and the run's Squid. See docs/network.md."""
