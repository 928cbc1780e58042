"""The `stage` container: fills the Pod's volumes, and tells the supervisor what to run."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from proctor import agents, benchmarks
from proctor.api.base import CA_VARIABLE
from proctor.api.common import Protocol
from proctor.api.plan import Phase, Plan, Upstream
from proctor.api.report import NETWORK_ENFORCED, Outcome, Report, Stage, Usage
from proctor.benchmarks.pod_interface import PodFolders, Setup
from proctor.egress.enforcement import is_enforced
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.inside.bubblewrap import user_namespace_fault
from proctor.inside.hardware import cpu_model
from proctor.inside.launch import Launch, Placement, Start, to_json
from proctor.reasons import Reason
from proctor.steps import known_secrets, phases, submissions, submitted_secrets
from proctor.steps.network_files import add_name_server, write_network_files
from proctor.storage.secrets import read_secret
from proctor.storage.store import Store

_TOOLBOX_IN_IMAGE = Path("/opt/toolbox")


def run(plan_json: str) -> Report:
    plan = Plan.model_validate_json(plan_json)
    # Here, since `preflight` already runs the task's image, with /proc unmasked.
    if plan.task.needs_bubblewrap and (fault := user_namespace_fault()):
        raise ProctorError(Reason.BUBBLEWRAP_REFUSED, fault)
    if not (plan.egress and plan.egress.is_closed):
        return _stage(plan)
    from concurrent.futures import ThreadPoolExecutor  # only here, since it brings `logging`

    # Meanwhile, since it mostly waits.
    check = ThreadPoolExecutor().submit(is_enforced, plan.egress.proxy, plan.egress.sees_own_policy)
    report = _stage(plan)
    if report.outcome:
        return report
    if not check.result():
        paths.NOT_ENFORCED.touch()
    elif plan.egress.watches_lookups:  # otherwise a program that goes by itself gets there
        add_name_server()
    return report.but(details=report.details | {NETWORK_ENFORCED: check.result()})


def _stage(plan: Plan) -> Report:
    report = Report(reason=Reason.STEP_DONE)
    try:
        store = Store.in_pod(plan.storage)
        if plan.submission:
            report = submissions.restore(plan.submission, paths.SUBMISSION, store)
            report = report.but(lost_usages=_lost_usages(plan, store) or None)
            if report.outcome:
                return report
        submitted = submitted_secrets.read(plan.submission.folder, store) if plan.submission else []
        known_secrets.note([*known_secrets.of_task(plan), *submitted])
        # All of them now, so that a verifier that cannot be opened shows before the agent is paid for.
        for number in range(len(plan.phases)):
            _prepare_phase(plan, number, store, submitted)
        if plan.agent and plan.phases[0].upstream:
            from proctor.steps.seen_lines import fetch_hashes  # a Pod with no model is not to wait for it

            fetch_hashes(plan, store)
    except OSError as error:
        raise ProctorError(Reason.STORAGE_UNAVAILABLE, f"the task could not be fetched: {error}") from error
    except ProctorError as error:
        if error.reason != Reason.NO_SUBMISSION:
            raise
        return Report(outcome=Outcome.AGENT_FAILED, reason=error.reason, message=error.message)
    _prepare_volumes(plan)
    phases.release(0)
    return report.but(details={"cpuModel": cpu_model()[:100]})


def _lost_usages(plan: Plan, store: Store) -> dict[int, Usage]:
    """What the judge was asked in the tries whose end nobody saw. They were paid for too."""
    usages = {}
    for number, folder in plan.lost_tries.items():
        with suppress(ValidationError):  # a Pod that died with its node may have stored only a part
            report = store.report_in(folder)
            if report and report.usage:
                usages[number] = report.usage
    return usages


def _prepare_phase(plan: Plan, number: int, store: Store, submitted: list[str]) -> None:
    """`submitted` are the secrets that the submission holds."""
    held = phases.held_folder(number)
    (held / paths.PHASE_FILES).mkdir(parents=True)
    pod = PodFolders(
        files=phases.files_folder(number),
        phase=held,
        phase_in_task=paths.phase_folder(number),
        instruction=held / paths.INSTRUCTION.name if plan.task.steps else paths.INSTRUCTION,
    )
    setup = _set_up(plan, plan.phases[number], pod, store)
    secrets = [*_secrets_given(plan, plan.phases[number], setup), *submitted]
    (held / paths.LAUNCH).write_text(to_json(_launch(plan, number, setup, secrets)))


def _prepare_volumes(plan: Plan) -> None:
    shutil.copytree(_TOOLBOX_IN_IMAGE, paths.TOOLBOX, symlinks=True)
    paths.SHELL.write_text(f'#!/bin/sh\nexec {" ".join(paths.PYTHON)} -m proctor.inside.shell "$@"\n')
    paths.SHELL.chmod(0o755)
    if CA_VARIABLE in os.environ:
        shutil.copyfile(os.environ["SSL_CERT_FILE"], paths.CA_BUNDLE)
    write_network_files(plan.task.side(plan.stage).compose)
    for name in paths.LOG_FOLDERS:
        (paths.LOGS / name).mkdir(exist_ok=True)
    _open_to_all(paths.LOGS)
    _open_to_all(paths.FILES)
    if not plan.submission:  # one that was restored keeps its modes
        _open_to_all(paths.SUBMISSION)
    paths.SIGNALS.chmod(0o755)  # only root can say how a phase has ended


def _set_up(plan: Plan, phase: Phase, pod: PodFolders, store: Store) -> Setup:
    if phase.stage is Stage.VERIFY:
        password = read_secret(plan.password_from) if plan.password_from else None
        return benchmarks.verifier(plan.format).stage(plan, phase, pod, store, password)
    assert plan.agent
    setup = benchmarks.solver(plan.format).stage(plan, phase, pod, store)
    if phase.upstream:
        env = setup.command.env | _gateway_variables(phase.upstream)
        setup = setup._replace(command=setup.command._replace(env=env))
    return agents.adapter(plan.agent).stage(plan, phase, pod, store, setup)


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


def _secrets_given(plan: Plan, phase: Phase, setup: Setup) -> list[str]:
    """The secrets that this phase gets, and no others, since the task can read the list."""
    seen = [*setup.command.env.values(), *setup.agent_values.values()]
    for start in setup.preparations:
        if isinstance(start, Start):
            seen += [*start.entrypoint, *start.command.argv]
    given = [secret for secret in known_secrets.of_templates(plan) if any(secret in each for each in seen)]
    if phase.stage is Stage.SOLVE:
        given += known_secrets.of_agent(plan.agent)
    return given


def _launch(plan: Plan, number: int, setup: Setup, secrets: list[str]) -> Launch:
    task = plan.task
    phase = plan.phases[number]
    solving = phase.stage is Stage.SOLVE
    files_path = task.side(phase.stage).files_path
    owned: list[str] = []
    arriving: list[Placement] = []
    emptied: list[str] = []
    if number == 0:  # its files are in a volume
        owned = [path for path in (task.submission_path, files_path) if path]
    elif files_path:  # a later phase's are put in place when it starts
        files = str(paths.phase_folder(number) / paths.PHASE_FILES)
        arriving = [Placement(files, files_path, replaces=True)]
    if number > 0 and not setup.keeps_logs:
        emptied = ["agent", "verifier"] if solving else ["verifier"]  # as in Harbor, artifacts outlast a step
    return Launch(
        command=setup.command,
        timeout_seconds=phase.timeout_seconds,
        is_verifier=not solving,
        changes_network=phase.setup_password != phase.password,
        has_upstream=phase.upstream is not None,
        has_way_out=plan.forwards,
        uses_proxy=bool(phase.setup_password or phase.password),
        phases=len(plan.phases),
        release_seconds=phase.settle_seconds,
        emptied=[str(paths.LOGS / name) for name in emptied],
        owned=owned,
        preparations=[*arriving, *setup.placements, *setup.preparations],
        hooks=setup.hooks,
        artifacts=setup.artifacts,
        verdict_files=setup.verdict_files,
        driver_mi=agents.driver_mi(plan),
        secrets=secrets,
        seed=task.submission_path if solving and setup.keeps_shipped_files else None,
        check=setup.check,
        gpus=task.resources.gpus,
        whole_gpus=plan.whole_gpus,
        needs_bubblewrap=task.needs_bubblewrap,
    )
