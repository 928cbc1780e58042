"""The cluster, with the user's own credentials. These modules are slow to import."""
