"""What `collect` makes of a phase that has ended."""

import shutil
import traceback
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from proctor import agents, benchmarks
from proctor.api.ledger import Ledger
from proctor.api.plan import Phase, Plan
from proctor.api.report import Outcome, Report, Stage
from proctor.benchmarks.pod_interface import PodFolders
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.inside.launch import Ending
from proctor.reasons import Reason
from proctor.steps import submissions
from proctor.storage.untrusted import LimitError, Limits, copy_entries, copy_what_fits, read_file

LOG_LIMITS = Limits(bytes=512 << 20, entries=10_000)
MAX_LOG_FILE_BYTES = 64 << 20

_CUT_OFF = "the task's container was killed before the tests could run in it, as a rule for lack of memory"
_OUTAGES = {
    (Stage.SOLVE, "KeyRejected"): Reason.MODEL_KEY_REJECTED,
    (Stage.SOLVE, "Unavailable"): Reason.MODEL_UNAVAILABLE,
    (Stage.VERIFY, "KeyRejected"): Reason.JUDGE_KEY_REJECTED,
    (Stage.VERIFY, "Unavailable"): Reason.JUDGE_UNAVAILABLE,
}


def read_ending(path: Path) -> Ending:
    try:
        return TypeAdapter(Ending).validate_json(read_file(path.parent, path.name, 8192) or b"")
    except (LimitError, OSError, ValidationError):
        return Ending("Killed")


def copy_logs(pod: PodFolders) -> None:
    shutil.rmtree(pod.logs, ignore_errors=True)
    for loss in copy_what_fits(paths.LOGS, pod.logs, LOG_LIMITS, MAX_LOG_FILE_BYTES)[:20]:
        print(f"not stored from {paths.LOGS}: {loss}")


def report_on(
    plan: Plan, number: int, pod: PodFolders, ending: Ending, ledger: Ledger | None, cut_off: bool = False
) -> Report:
    """`cut_off` says that the container ended although another phase was to follow."""
    phase = plan.phases[number]
    try:
        copy_logs(pod)
        if ending.cause == "NotStarted":
            report = Report(outcome=phase.stage.failure, reason=Reason.NOT_STARTED, message=ending.message)
        elif cut_off:
            report = Report(outcome=Outcome.AGENT_FAILED, reason=Reason.AGENT_CRASHED, message=_CUT_OFF)
        elif phase.stage is Stage.VERIFY:
            report = benchmarks.verifier(plan.format).grade(plan, phase, pod, ending)
        else:
            report = _report_on_agent(plan, phase, pod, ending, ledger)
    except Exception as error:  # whatever tripped us was the task's to write, so it must not earn another try
        traceback.print_exc()
        message = f"what the task left could not be read ({type(error).__name__}); see the log of `collect`"
        report = Report(outcome=phase.stage.failure, reason=Reason.COLLECT_FAILED, message=message)

    # Last, since grading also cleans the logs that are stored.
    if ledger and ledger.outage:
        reason, message = _OUTAGES[phase.stage, ledger.outage.cause], ledger.outage.message
    elif phase.upstream and not ledger and number == 0:  # later, an agent may have taken the gateway's port
        reason, message = Reason.START_FAILED, "the gateway did not start; see its log"
    else:
        return report
    return Report(outcome=Outcome.INFRASTRUCTURE_FAILED, reason=reason, message=message)


def _report_on_agent(
    plan: Plan, phase: Phase, pod: PodFolders, ending: Ending, ledger: Ledger | None
) -> Report:
    assert plan.agent
    try:
        entries = submissions.list_entries(paths.SUBMISSION, plan.task.resources.storage_mi << 20)
    except LimitError as error:
        message = f"{plan.task.submission_path} cannot be saved: {error}"
        return Report(outcome=Outcome.AGENT_FAILED, reason=Reason.SUBMISSION_TOO_LARGE, message=message)
    if pod.submission != paths.SUBMISSION:
        shutil.rmtree(pod.submission, ignore_errors=True)
        copy_entries(paths.SUBMISSION, entries, pod.submission)
    details = benchmarks.solver(plan.format).describe(plan, pod)
    try:
        details |= agents.adapter(plan.agent).describe(pod)
    except ProctorError as error:
        return Report(
            outcome=Outcome.AGENT_FAILED, reason=error.reason, message=error.message, details=details
        )
    if skipped := sum(not (entry.is_file or entry.is_folder) for entry in entries):
        details["skippedLinks"] = skipped
    reason, message = _explain(phase, ending, ledger)
    return Report(reason=reason, message=message, details=details)


def _explain(phase: Phase, ending: Ending, ledger: Ledger | None) -> tuple[Reason, str]:
    if ledger and ledger.budget_spent:
        return Reason.TOKEN_BUDGET_SPENT, f"the agent was stopped after {ledger.usage.tokens:,} tokens"
    if ending.cause == "TimedOut":
        return Reason.AGENT_TIMED_OUT, f"the agent was stopped at its limit of {phase.timeout_seconds} s"
    if ending.exit_code is None:
        return Reason.AGENT_CRASHED, "the agent was killed"
    if ending.exit_code:
        return Reason.AGENT_CRASHED, f"the agent exited with status {ending.exit_code}"
    return Reason.AGENT_FINISHED, ""
