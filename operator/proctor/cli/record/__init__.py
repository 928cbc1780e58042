"""A run's record, whether it comes from a cluster or from an exported folder."""
