"""Asks the agent's server for the page, and gives it a moment to come up."""

import time
from urllib.request import urlopen

for _ in range(50):
    try:
        page = urlopen("http://127.0.0.1:8080/status.txt").read()
    except OSError:
        time.sleep(0.2)
    else:
        raise SystemExit(page != b"all systems normal\n")
raise SystemExit("nothing answers on port 8080")
