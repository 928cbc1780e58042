"""The program that drives OpenEvolve 0.2.26.

`stage` copies this package into the task's Pod, where it runs on the Python of the agent's image. So it
uses nothing else of Proctor, and imports its own modules relatively.
"""
