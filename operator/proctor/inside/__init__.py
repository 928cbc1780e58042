"""What runs in the task's own image, on the Python that `stage` brings. Standard library only."""
