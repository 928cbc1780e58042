#!/bin/sh
exec python3 "$(dirname "$0")/run_frontier_verifier.py"
