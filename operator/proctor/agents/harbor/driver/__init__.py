"""Runs in the task's image, on the Python that the Harbor image brings.

`stage` copies this folder and `proctor.inside`, so it imports nothing else of Proctor's.
"""
