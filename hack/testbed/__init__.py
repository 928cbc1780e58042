"""What tests and benchmarks share: made-up suites, a scripted kubelet, and the operator as a process."""
