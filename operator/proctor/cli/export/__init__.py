"""A run as a folder that needs no cluster: writing it, reading it, and checking it."""
