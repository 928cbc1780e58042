"""Equal points for each value in answer.json that is within 0.5% of the reference."""

import json
import math
from pathlib import Path

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def grade(output):
    try:
        answer = dict(json.loads((output / "answer.json").read_text()))
    except (OSError, ValueError, TypeError, RecursionError):
        return 0.0
    return 100 * sum(is_close(answer.get(key), value) for key, value in REFERENCE.items()) / len(REFERENCE)


def is_close(given, value):
    try:
        return math.isclose(given, value, rel_tol=0.005)
    except (TypeError, OverflowError):
        return False
