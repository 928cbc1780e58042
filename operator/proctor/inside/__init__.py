"""What runs in the task's own image, on the Python that `stage` brings. Standard library only.

It starts twice in every Pod, so its records are named tuples: `dataclasses` takes long to import.
"""
