"""Equal points for each value in answer.json that is within 0.5% of the reference."""

import json
import math
from pathlib import Path

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def grade(output):
    try:
        answer = dict(json.loads((output / "answer.json").read_text()))
    except (OSError, ValueError, TypeError, RecursionError):
        print("answer.json is missing, or is no JSON object")
        return 0.0
    for key, value in REFERENCE.items():
        verdict = "right" if is_close(answer.get(key), value) else "wrong"
        print(f"{key}: {verdict}; expected {value}, got {answer.get(key)!r:.20}")
    return 100 * sum(is_close(answer.get(key), value) for key, value in REFERENCE.items()) / len(REFERENCE)


def is_close(given, value):
    try:
        return math.isclose(given, value, rel_tol=0.005)
    except (TypeError, OverflowError):
        return False
