"""Flags and help texts. A command imports its work only when it runs, so that `proctor` starts quickly."""
