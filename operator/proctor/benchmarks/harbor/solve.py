"""The agent's side of a task: its instruction, user, variables, services and artifacts."""

from pathlib import PurePosixPath

from proctor.api.plan import Plan
from proctor.api.report import Detail
from proctor.benchmarks.harbor.details import DECLARED, SUBMISSION, HarborDetails
from proctor.benchmarks.harbor.templates import filled
from proctor.benchmarks.pod_interface import PodFolders, Setup
from proctor.benchmarks.task_folder.inputs import stage_inputs
from proctor.inside.launch import Artifact, Command
from proctor.storage.store import Store


def stage(plan: Plan, pod: PodFolders, store: Store) -> Setup:
    assert plan.task.inputs, "a blocked task gets no Job"
    details = HarborDetails.model_validate(plan.task.details)
    container = details.container
    env = container.image_env | filled(container.env, plan)
    is_oracle = plan.agent is not None and plan.agent.baseline == "Oracle"
    own = {"DEBIAN_FRONTEND": "noninteractive"} | filled(details.solution_env, plan) if is_oracle else {}
    return Setup(
        command=Command(env=env | own, user=details.agent_user, workdir=container.workdir),
        placements=stage_inputs(store, plan.task.inputs, pod.tools),
        services=container.services(env),
        artifacts=[
            Artifact(artifact.source, f"{SUBMISSION}/{DECLARED}{artifact.source}", artifact.exclude)
            for artifact in details.artifacts
            if not PurePosixPath(artifact.source).is_relative_to(SUBMISSION)
        ],
        agent_options=details.agent_options,
    )


def describe(plan: Plan, pod: PodFolders) -> dict[str, Detail]:
    return {}
