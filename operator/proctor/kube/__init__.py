"""The Kubernetes API as the operator and the command line both use it: a client, and small views."""
