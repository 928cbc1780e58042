"""The programs that run in Proctor's own containers: `python -m proctor.steps <step>`."""
