"""Reads how an evolution went from its logs, and refuses one that only looks like a result."""

import json
from pathlib import Path

from pydantic import Field, ValidationError

from proctor.agents.open_evolve.driver.settings import HISTORY
from proctor.api.base import Model
from proctor.api.report import Detail, Disturbance, Stage
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.reasons import Reason
from proctor.storage.untrusted import read_file

FOLDER = "agent/evolution"  # within the logs
_MAX_BYTES = 64 << 20


class Iteration(Model):
    iteration: int = Field(ge=0, le=1_000_000)
    answered: bool  # by the model
    best_score: float
    metrics: dict[str, float] = {}
    error: str = ""  # why there is no program, or why it failed
    resumed: bool = False

    @property
    def has_failed(self) -> bool:
        """Release 0.1.0 gave no error for an invalid program."""
        return bool(self.error) or self.metrics.get("valid", 1) <= 0


def summarize(logs: Path) -> dict[str, Detail]:
    cause, exit_code = _ending(logs)
    steps = history(logs)
    if cause == "Exited" and exit_code:
        raise ProctorError(
            Reason.HARNESS_FAILED, f"OpenEvolve ended with code {exit_code}: {_last_line(logs)}"
        )
    asked = [step for step in steps if step.iteration]
    # An evicted try goes on in another Pod, and the gateway gives its own reason for stopping one.
    if cause not in ("Terminated", "Stopped") and not any(step.answered for step in asked):
        last = f"; the last failure: {asked[-1].error[:500]!r}" if asked else ""
        raise ProctorError(
            Reason.HARNESS_FAILED, f"the evolution ended with no iteration that the model answered{last}"
        )
    if not steps:
        return {}
    details: dict[str, Detail] = {"iterations": len(asked), "bestSeenScore": steps[-1].best_score}
    if unanswered := sum(not step.answered for step in asked):
        details["unansweredIterations"] = unanswered
    if failed := sum(step.answered and bool(step.error) for step in asked):
        details["failedIterations"] = failed
    if timed_out := sum(bool(step.metrics.get("timeout")) for step in asked):
        details["timedOutIterations"] = timed_out
    if resumed := [step.iteration for step in steps if step.resumed]:
        details["resumedAtIteration"] = resumed[-1]
    return details


def starvation(logs: Path) -> Disturbance | None:
    """Such a program might have been the best."""
    if not (waits := [step.metrics["cpu_wait_s"] for step in history(logs) if "cpu_wait_s" in step.metrics]):
        return None
    message = (
        f"{len(waits)} of the search's programs failed, having waited up to {max(waits):.0f} s for a CPU"
    )
    return Disturbance(stage=Stage.SOLVE, reason=Reason.CPU_STARVED, message=message)


def history(logs: Path) -> list[Iteration]:
    steps = []
    for line in (read_file(logs, f"{FOLDER}/{HISTORY}", _MAX_BYTES) or b"").splitlines():
        try:
            steps.append(Iteration.model_validate_json(line))
        except ValidationError:
            break  # cut off when the driver was stopped
    return steps


def _ending(logs: Path) -> tuple[object, object]:
    try:
        ending = json.loads(read_file(logs, paths.ENDING.name, _MAX_BYTES) or b"{}")
        return ending.get("cause"), ending.get("exit_code")
    except (ValueError, AttributeError):
        return None, None


def _last_line(logs: Path) -> str:
    output = read_file(logs, f"agent/{paths.AGENT_OUTPUT.name}", _MAX_BYTES) or b""
    return repr(output.strip().rpartition(b"\n")[2][-500:].decode(errors="replace"))
