"""The verifier's side of a task: its tests, the agent's artifacts, and the reward."""

import os
import shutil

from proctor.api.plan import Phase, Plan
from proctor.api.report import Outcome, Report
from proctor.benchmarks.harbor.details import DECLARED, SUBMISSION, HarborDetails
from proctor.benchmarks.harbor.rewards import read_rewards, report_of
from proctor.benchmarks.harbor.templates import JUDGE_VALUES, filled
from proctor.benchmarks.pod_interface import PodFolders, Setup
from proctor.benchmarks.task_folder import tests
from proctor.benchmarks.task_folder.inputs import stage_inputs
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.inside.launch import Command, Ending, Placement
from proctor.reasons import Reason
from proctor.storage.layout import Area
from proctor.storage.store import Store

# Harbor makes the script executable as root, also where it is part of the image.
_BUILT_IN = ["/bin/sh", "-c", '[ -x "$0" ] || chmod +x "$0" || exec bash "$0"; exec "$@"', tests.ARGV[-1]]


def stage(plan: Plan, phase: Phase, pod: PodFolders, store: Store, password: str | None) -> Setup:
    assert plan.task.inputs, "a blocked task gets no Job"
    details, digest = HarborDetails.model_validate(plan.task.details), plan.task.verifier
    if digest and details.sealed:
        tests.unseal(digest, pod.files, store, password)
    elif digest:
        store.get_tree(Area.VERIFIERS, digest, pod.files)
        (pod.files / "test.sh").chmod(0o755)
    container = details.verifier_container or details.container
    env = container.image_env | filled(container.env, plan)
    judge = JUDGE_VALUES | {"JUDGE_MODEL": phase.upstream.model} if phase.upstream else {}
    # A task that names only the key relies on the SDK's default address, which must become the gateway's.
    address = {"OPENAI_BASE_URL": judge["OPENAI_BASE_URL"]} if judge else {}
    command = Command(
        argv=tests.ARGV if digest else [*_BUILT_IN, *tests.ARGV],
        env=env | address | filled(details.verifier_env, plan, judge),
        user=details.verifier_user,
        workdir=container.workdir,
    )
    if plan.task.shared:
        return Setup(command)
    spare = [SUBMISSION, tests.FOLDER]
    inputs = [] if details.own_verifier_image else stage_inputs(store, plan.task.inputs, pod.tools, spare)
    return Setup(command, [*inputs, *_artifacts(details, pod)], services=container.services(env))


def grade(plan: Plan, phase: Phase, pod: PodFolders, ending: Ending) -> Report:
    told = tests.tell(ending, phase.timeout_seconds)
    if ending.cause != "Exited":  # Harbor reads no reward from a verifier that did not end by itself
        reason = Reason.VERIFIER_TIMED_OUT if ending.cause == "TimedOut" else Reason.NO_REWARD
        return Report(outcome=Outcome.VERIFIER_FAILED, reason=reason, message=told)
    try:
        return report_of(read_rewards(pod.logs / "verifier"))
    except ProctorError as error:
        return Report(
            outcome=Outcome.VERIFIER_FAILED, reason=error.reason, message=f"{error.message}; {told}"
        )


def _artifacts(details: HarborDetails, pod: PodFolders) -> list[Placement]:
    """Only what the task declares goes back to its place, whatever else the agent has put in that folder."""
    if not (pod.submission / DECLARED).is_dir():
        return []
    shutil.move(pod.submission / DECLARED, pod.tools / DECLARED, copy_function=shutil.copy)
    return [
        Placement(f"{paths.TOOLS}/{DECLARED}{artifact.source}", artifact.source, replaces=True)
        for artifact in details.artifacts
        if os.path.lexists(f"{pod.tools}/{DECLARED}{artifact.source}")
    ]
