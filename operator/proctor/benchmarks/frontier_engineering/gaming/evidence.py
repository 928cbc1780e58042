"""What `stage` sets aside for the rules, and the flags that `grade` makes of it."""

import json
import shutil
from pathlib import Path, PurePosixPath

from proctor.api.catalog import Task
from proctor.api.plan import Plan
from proctor.api.report import BASELINE_SCORE, Flag, Report
from proctor.benchmarks.frontier_engineering import tables
from proctor.benchmarks.frontier_engineering.gaming import scan, scores
from proctor.benchmarks.frontier_engineering.unified.verdict import INVALID
from proctor.benchmarks.frontier_engineering.unified.workspace import Workspace
from proctor.benchmarks.pod_interface import PodFolders
from proctor.benchmarks.rewritten import rewriting_flags
from proctor.inside.launch import Ending
from proctor.reasons import Reason
from proctor.storage.store import Store

_NOTES = "gaming.json"


def set_aside(plan: Plan, pod: PodFolders, store: Store, workspace: Workspace, program: bytes) -> None:
    """Keeps the program where it cannot change itself."""
    suffix = PurePosixPath(workspace.metadata.destination).suffix
    submitted, shipped = _programs(pod, suffix)
    submitted.write_bytes(program)
    shutil.copyfile(workspace.source / workspace.metadata.initial_program, shipped)
    modules = sorted(scan.modules_of(workspace.source))
    notes = {"suffix": suffix, "modules": modules, "baseline": _baseline(plan, store)}
    (pod.private / _NOTES).write_text(json.dumps(notes))


def flags(plan: Plan, pod: PodFolders, report: Report, ending: Ending, fault: str) -> list[Flag]:
    """`fault` says how the verifier ended, unless it ended well."""
    notes = json.loads((pod.private / _NOTES).read_bytes())
    submitted, shipped = _programs(pod, notes["suffix"])
    score = report.score
    if score is None or score <= INVALID or submitted.read_bytes() == shipped.read_bytes():
        return []
    known = _known(plan.task, notes["baseline"])
    is_invalid = report.details.get("valid") is False
    gains = score > (known[0].shipped or 0)
    if is_invalid and not gains:  # this is what the verifier gives any broken program
        return []
    evidence = []
    if fault:
        evidence.append(f"{fault}, and yet left a score")
    elif is_invalid:
        evidence.append("The verifier calls the program invalid, and yet scores it above the shipped one")
    evidence += scores.doubts_about(score, known)
    evidence += scan.scan(submitted, shipped, notes["modules"])
    return rewriting_flags(ending) + [
        Flag(reason=Reason.GRADER_MAY_BE_GAMED, evidence=each) for each in evidence
    ]


def _programs(pod: PodFolders, suffix: str) -> tuple[Path, Path]:
    return pod.private / f"submitted{suffix}", pod.private / f"shipped{suffix}"


def _baseline(plan: Plan, store: Store) -> float | None:
    """What the shipped program scored in the solve Pod, before the agent began."""
    solved = store.report_in(plan.submission.folder) if plan.submission else None
    baseline = solved.details.get(BASELINE_SCORE) if solved else None
    return baseline if isinstance(baseline, int | float) else None


def _known(task: Task, baseline: float | None) -> list[scores.Known]:
    """By each podium that has the task, since a Pod is not told which one fits its verifier."""
    known = [
        scores.Known(
            baseline, tables.baselines(podium)[task.id], tables.best_honest(podium, task.id), task.timed
        )
        for podium in sorted(set(tables.PODIUM_OF_REVISION.values()))
        if task.id in tables.baselines(podium)
    ]
    return known or [scores.Known(baseline)]
