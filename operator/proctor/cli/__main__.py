"""`python -m proctor.cli`, for the operator's image, which has no `proctor` script."""

from proctor.cli.main import main

main()
