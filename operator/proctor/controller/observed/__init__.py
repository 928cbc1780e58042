"""Small read-only views of cluster objects: the fields that decisions need, and no more."""
