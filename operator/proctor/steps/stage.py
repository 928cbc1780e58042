"""The `stage` container: fills the Pod's volumes, and tells the supervisor what to run."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from proctor import agents, benchmarks
from proctor.api.agent import Protocol
from proctor.api.plan import Plan, Upstream
from proctor.api.report import Report, Stage
from proctor.benchmarks.interface import PodFolders, Setting
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.inside.launch import Launch
from proctor.reasons import Reason
from proctor.steps import handover, submissions
from proctor.storage.secrets import read_secret
from proctor.storage.store import Store

_TOOLBOX_IN_IMAGE = Path("/opt/toolbox")


def run(plan_json: str) -> Report:
    plan, pod = Plan.model_validate_json(plan_json), PodFolders()
    try:
        store = Store.in_pod(plan.storage)
        if plan.submission and (failure := submissions.restore(plan.submission, pod.submission, store)):
            return failure
        setting = _solve(plan, pod, store) if plan.stage is Stage.SOLVE else _verify(plan, pod, store)
        if plan.grading:
            _hold_tests_back(plan.grading, pod, store)
    except OSError as error:
        raise ProctorError(Reason.STORAGE_UNAVAILABLE, f"the task could not be fetched: {error}") from error
    shutil.copytree(_TOOLBOX_IN_IMAGE, paths.TOOLBOX, symlinks=True)
    for name in ("agent", "verifier", "artifacts"):
        (paths.LOGS / name).mkdir(exist_ok=True)
    for folder in (paths.LOGS, pod.files, pod.submission):
        _open_to_all(folder)
    _launch(plan, setting).write(paths.LAUNCH)
    return Report(reason=Reason.STEP_DONE)


def _solve(plan: Plan, pod: PodFolders, store: Store) -> Setting:
    assert plan.agent
    setting = benchmarks.solver(plan.format).stage(plan, pod, store)
    if plan.upstream:
        env = setting.command.env | _gateway_variables(plan.upstream)
        setting = replace(setting, command=replace(setting.command, env=env))
    return agents.starter(plan.agent.kind).stage(plan, pod, store, setting)


def _verify(plan: Plan, pod: PodFolders, store: Store) -> Setting:
    password = read_secret(plan.password_from) if plan.password_from else None
    return benchmarks.verifier(plan.format).stage(plan, pod, store, password)


def _hold_tests_back(grading: Plan, pod: PodFolders, store: Store) -> None:
    """Now, so that a verifier that cannot be fetched or opened shows before the agent is paid for."""
    hidden = handover.folders(pod)
    hidden.files.mkdir(parents=True)
    handover.pack(grading, pod, _verify(grading, hidden, store).command)
    paths.SIGNALS.chmod(0o755)  # only root can say that the agent has ended


def _gateway_variables(upstream: Upstream) -> dict[str, str]:
    if upstream.protocol is Protocol.ANTHROPIC:
        sdk, url = "ANTHROPIC", paths.GATEWAY_URL
    else:
        sdk, url = "OPENAI", f"{paths.GATEWAY_URL}/v1"
    return {
        "PROCTOR_GATEWAY_URL": url,
        "PROCTOR_MODEL": upstream.model,
        f"{sdk}_BASE_URL": url,
        f"{sdk}_API_BASE": url,
        f"{sdk}_MODEL": upstream.model,
        f"{sdk}_API_KEY": paths.PLACEHOLDER_KEY,
    }


def _open_to_all(root: Path) -> None:
    # `preflight` works in these as a user that is not known yet.
    for folder, _, files in os.walk(root):
        for path in (Path(folder), *(Path(folder, name) for name in files)):
            if not path.is_symlink():
                path.chmod(0o777 if path.stat().st_mode & 0o100 else 0o666)


def _launch(plan: Plan, setting: Setting) -> Launch:
    task, solving = plan.task, plan.stage is Stage.SOLVE
    return Launch(
        command=setting.command,
        timeout_seconds=plan.timeout_seconds,
        output=str(paths.AGENT_OUTPUT if solving else paths.VERIFIER_OUTPUT),
        seed=task.submission_path if solving else None,
        placements=setting.placements,
        owned=[path for path in (task.submission_path, task.side(plan.stage).files_path) if path],
        check=setting.check,
        gpus=task.resources.gpus,
        whole_gpus=plan.whole_gpus,
        await_files=[str(paths.COLLECTING), *([str(paths.LEDGER)] if plan.upstream else [])],
        services=setting.services,
        artifacts=setting.artifacts,
        shared=plan.grading is not None,
    )
