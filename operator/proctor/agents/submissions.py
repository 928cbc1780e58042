"""`agent.submissions`: puts work that was made elsewhere where an agent would have left it.

That happens in a solve Job, so the format's own checks of the image come first, as for any agent.
"""

import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from proctor.agents import AgentAdapter
from proctor.api.agent import LanguageModel
from proctor.api.catalog import Task
from proctor.api.plan import Phase, Plan
from proctor.benchmarks.pod_interface import PodFolders, Setup
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.inside.launch import Placement
from proctor.reasons import Reason
from proctor.storage.archives import unpack
from proctor.storage.layout import ready_made_file
from proctor.storage.store import Store
from proctor.wording import some_of

_FOLDER = "ready-made"


class SubmissionsAdapter(AgentAdapter):
    fits_any_format = True
    calls_model = False

    def objection(self, model: LanguageModel | None, tasks: Collection[Task]) -> str | None:
        if shared := [task.id for task in tasks if task.shared]:
            return (
                f"spec.agent.submissions: {shared[0]} has Shared isolation, which grades a live container;"
                " exclude such tasks, or give the Benchmark verifiers.isolation Separate"
            )
        return None

    def stage(self, plan: Plan, phase: Phase, pod: PodFolders, store: Store, setup: Setup) -> Setup:
        assert plan.ready_made
        if not store.exists(file := ready_made_file(plan.ready_made, plan.task.id, plan.attempt)):
            raise ProctorError(Reason.NO_SUBMISSION, "spec.agent.submissions has no folder for this attempt")
        (work := pod.tools / _FOLDER).mkdir()
        with store.open(file, "rb") as stream:
            unpack(stream, work)
        by_path = _within(work, plan.task.submission_path)
        folder = by_path if by_path.is_dir() else work
        if setup.program:
            shutil.copyfile(
                _program(folder, PurePosixPath(setup.program.path)),
                pod.submission / Path(setup.program.path).name,
            )
            return setup
        targets = {plan.task.submission_path: folder}
        for artifact in setup.artifacts:
            places = (_within(work, artifact.source), work / PurePosixPath(artifact.source).name)
            if place := next(filter(Path.exists, places), None):
                targets[artifact.source] = place
        placements = (
            Placement(str(paths.TOOLS / source.relative_to(pod.tools)), target)
            for target, source in targets.items()
        )
        return setup._replace(preparations=[*setup.preparations, *placements])


def _within(work: Path, path: str) -> Path:
    return work / path.lstrip("/")


def _program(folder: Path, wanted: PurePosixPath) -> Path:
    """Upstream's archive calls each one program or best_program, whatever its task calls it."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    named = [file for file in files if file.name == wanted.name]
    alike = [file for file in files if file.suffix.lower() == wanted.suffix.lower()]
    if len(fitting := named or alike) != 1:
        has = some_of([str(file.relative_to(folder)) for file in files]) or "no file"
        message = f"its folder needs {wanted.name}, or else just one {wanted.suffix} file; it has {has}"
        raise ProctorError(Reason.NO_SUBMISSION, message)
    return fitting[0]
