"""Scores a beam: evaluate.py PROGRAM. The program runs in a process of its own, and only returns numbers."""

import json
import math
import subprocess
import sys
from pathlib import Path

LENGTH, WIDTH, SEGMENTS = 2.0, 0.05, 20
LOAD, MAX_STRESS, DENSITY = 5e3, 200e6, 7850


def mass(program):
    printed = subprocess.run([sys.executable, program], stdout=subprocess.PIPE, check=True, timeout=10).stdout
    depths = [float(depth) for depth in json.loads(printed)]
    if len(depths) != SEGMENTS or not all(0 < depth <= 1 for depth in depths):
        raise ValueError(f"print {SEGMENTS} depths between 0 and 1 m")
    for segment, depth in enumerate(depths):
        moment = LOAD * LENGTH * (1 - segment / SEGMENTS)
        if 6 * moment > MAX_STRESS * WIDTH * depth**2:
            raise ValueError(f"segment {segment} is overstressed")
    return DENSITY * WIDTH * LENGTH * math.fsum(depths) / SEGMENTS


try:
    metrics = {"combined_score": -mass(sys.argv[1]), "valid": 1}
except (ValueError, TypeError, subprocess.SubprocessError) as error:
    metrics = {"combined_score": -1e18, "valid": 0}
    Path("artifacts.json").write_text(json.dumps({"error_message": str(error)}))
Path("metrics.json").write_text(json.dumps(metrics))
