"""The commands behind the Makefile's cluster targets."""

import sys

from hack.cluster import tools

if sys.argv[1:] == ["tools"]:
    tools.install()
