"""OpenEvolve's evaluator: asks the benchmark's own command for a program's score."""

import json
import os
import subprocess
from pathlib import Path

from openevolve.evaluation_result import EvaluationResult

from .settings import SETTINGS_VARIABLE, EvolutionSettings

FAILED = "evaluator_failed"
_INVALID = -1e18
_MAX_ARTIFACT_CHARACTERS = 32_768  # a prompt shows less than this of each


def evaluate(program_path: str) -> EvaluationResult:
    """Never raises: OpenEvolve would give the program a fitness of 0, which beats every negative score."""
    try:
        settings = EvolutionSettings.read(Path(os.environ[SETTINGS_VARIABLE]))
        ended = subprocess.run(
            [*settings.evaluate, program_path], capture_output=True, timeout=settings.evaluation_seconds
        )
        if ended.returncode:
            raise RuntimeError(
                f"exit code {ended.returncode}, {ended.stderr[-1000:].decode(errors='replace')}"
            )
        result = json.loads(ended.stdout)
        return EvaluationResult(
            metrics=result["metrics"] | {"combined_score": float(result["metrics"]["combined_score"])},
            artifacts={_clean(name): _clean(text) for name, text in result["artifacts"].items()},
        )
    except Exception as error:
        print(f"The evaluation failed: {error!r}")
        metrics = {"combined_score": _INVALID, "valid": 0.0, FAILED: 1.0}
        return EvaluationResult(metrics, {"error_message": f"the evaluation failed: {error!r}"})


def why_failed(metrics: dict[str, float], artifacts: dict[str, str]) -> str:
    """Empty for a valid program."""
    if metrics["combined_score"] > _INVALID and metrics.get("valid", 1) > 0:
        return ""
    said = (artifacts.get(name, "").strip() for name in ("error_message", "failure_summary"))
    last_line = artifacts.get("benchmark_stderr", "").strip().rpartition("\n")[2]
    return "; ".join(text[-400:] for text in (*said, last_line) if text) or "the verifier calls it invalid"


def _clean(text: str) -> str:
    """JSON can spell half of a surrogate pair, on which the library would trip."""
    return text[:_MAX_ARTIFACT_CHARACTERS].encode(errors="replace").decode()
