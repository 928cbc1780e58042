"""Upstream's unified task format.

`stage` copies this package into the task's Pod, where it runs on the toolbox's Python. So it uses only the
standard library, and imports its own modules relatively.
"""
