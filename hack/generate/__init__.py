"""Files that are made from the code: `python -m hack.generate [--check]`."""
