"""The three resources, and the documents that the operator and its Pods exchange."""
