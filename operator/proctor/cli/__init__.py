"""The `proctor` command. commands/ declares each command, and the module of its name does the work."""
