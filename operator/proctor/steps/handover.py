"""Shared isolation: the tests wait where the task cannot see them, until the agent has lost the model.

A root agent can claim to have ended. The gateway then closes as well, so it meets the tests with no model.
"""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from proctor.api.ledger import Ledger
from proctor.api.plan import Plan
from proctor.benchmarks.interface import PodFolders
from proctor.inside import paths
from proctor.inside.launch import Command, Launch, Placement

_TESTS = "tests"


def folders(pod: PodFolders) -> PodFolders:
    """Where the verifier is staged."""
    return replace(pod, files=_parcel(pod) / _TESTS)


def pack(grading: Plan, pod: PodFolders, command: Command) -> None:
    target = grading.task.verify.files_path
    assert target, "shared tests are never part of the image"
    Launch(
        command=command,
        timeout_seconds=grading.timeout_seconds,
        output=str(paths.VERIFIER_OUTPUT),
        seed=None,
        placements=[Placement(str(paths.HANDOVER / _TESTS), target, replaces=True)],
        owned=[],
        check=Command(),
        gpus=0,
        whole_gpus=False,
        await_files=[str(paths.JUDGE_STATE / paths.LEDGER.name)] if grading.upstream else [],
        stop_file=str(paths.JUDGE_STATE / paths.STOP.name),
    ).write(_parcel(pod) / paths.LAUNCH.name)


def is_due(plan: Plan, pod: PodFolders) -> bool:
    ended = paths.MODEL_CLOSED if plan.upstreams else paths.AGENT_ENDING
    return plan.grading is not None and os.path.lexists(ended) and not _delivered(pod).exists()


def deliver(pod: PodFolders, ledger: Ledger | None) -> None:
    """An agent whose model went down gets another try, so it is handed an empty folder."""
    draft = _delivered(pod).with_suffix(".draft")
    if not (ledger and ledger.outage):
        shutil.copytree(_parcel(pod), draft, symlinks=True, dirs_exist_ok=True)
    draft.mkdir(exist_ok=True)
    draft.chmod(0o700)
    draft.rename(_delivered(pod))


def has_happened(pod: PodFolders) -> bool:
    return (_delivered(pod) / paths.LAUNCH.name).exists()


def _parcel(pod: PodFolders) -> Path:
    return pod.private / paths.HANDOVER.name


def _delivered(pod: PodFolders) -> Path:
    return pod.tools / paths.HANDOVER.name
