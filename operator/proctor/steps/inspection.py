"""What `collect` makes of an ended task: a report, and the submission to save."""

import traceback
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from proctor import agents, benchmarks
from proctor.api.ledger import Ledger
from proctor.api.plan import Plan
from proctor.api.report import Outcome, Report, Stage
from proctor.benchmarks.interface import PodFolders
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.inside.launch import Ending
from proctor.reasons import Reason
from proctor.steps import handover, submissions
from proctor.storage.untrusted import Entry, LimitError, Limits, copy_what_fits, read_file

LOG_LIMITS = Limits(bytes=512 << 20, entries=10_000)
MAX_LOG_FILE_BYTES = 64 << 20

_OUTAGES = {
    (Stage.SOLVE, "KeyRejected"): Reason.MODEL_KEY_REJECTED,
    (Stage.SOLVE, "Unavailable"): Reason.MODEL_UNAVAILABLE,
    (Stage.VERIFY, "KeyRejected"): Reason.JUDGE_KEY_REJECTED,
    (Stage.VERIFY, "Unavailable"): Reason.JUDGE_UNAVAILABLE,
}


@dataclass(frozen=True)
class Findings:
    report: Report
    submission: list[Entry] | None = None


def read_ledger(path: Path) -> Ledger | None:
    return Ledger.model_validate_json(path.read_bytes()) if path.exists() else None


def inspect(
    plan: Plan, pod: PodFolders, task_logs: Path, ledger: Ledger | None, judge_ledger: Ledger | None = None
) -> Findings:
    ending = _read_ending(task_logs)
    try:
        for loss in copy_what_fits(task_logs, pod.logs, LOG_LIMITS, MAX_LOG_FILE_BYTES)[:20]:
            print(f"not stored from {task_logs}: {loss}")
        findings = _inspect_work(plan, pod, ending, ledger, judge_ledger)
    except Exception as error:
        findings = Findings(_unreadable(plan, error))
    if ending.cause == "Terminated":
        findings = Findings(findings.report.model_copy(update={"interrupted": True}), findings.submission)
    # Last, since grading also cleans the logs that are stored.
    return Findings(outage) if (outage := _outage(plan, ledger)) else findings


def _inspect_work(
    plan: Plan, pod: PodFolders, ending: Ending, ledger: Ledger | None, judge_ledger: Ledger | None
) -> Findings:
    if plan.grading and handover.has_happened(pod):
        return _inspect_both(plan, pod, ending, ledger, judge_ledger)
    if plan.stage is Stage.VERIFY:
        return Findings(_grade(plan, pod, ending))
    if ending.cause == "NotStarted":
        return Findings(_not_started(plan, ending))
    if plan.grading:
        message = (
            "the task's container was killed before the tests could run in it, as a rule for lack of memory"
        )
        return Findings(Report(outcome=Outcome.AGENT_FAILED, reason=Reason.AGENT_CRASHED, message=message))
    return _inspect_agent(plan, pod, ending, ledger)


def _grade(plan: Plan, pod: PodFolders, ending: Ending) -> Report:
    if ending.cause == "NotStarted":
        return _not_started(plan, ending)
    try:
        return benchmarks.verifier(plan.format).grade(plan, pod, ending)
    except Exception as error:
        return _unreadable(plan, error)


def _not_started(plan: Plan, ending: Ending) -> Report:
    return Report(outcome=plan.stage.failure, reason=Reason.NOT_STARTED, message=ending.message)


def _unreadable(plan: Plan, error: Exception) -> Report:
    """Whatever tripped us was the task's to write, so it must not earn another try."""
    traceback.print_exception(error)
    message = f"what the task left could not be read ({type(error).__name__}); see the log of `collect`"
    return Report(outcome=plan.stage.failure, reason=Reason.COLLECT_FAILED, message=message)


def _read_ending(folder: Path) -> Ending:
    try:
        return TypeAdapter(Ending).validate_json(read_file(folder, paths.ENDING.name, 8192) or b"")
    except (LimitError, OSError, ValidationError):
        return Ending("Killed")


def _outage(plan: Plan, ledger: Ledger | None) -> Report | None:
    if plan.upstream and not ledger:
        reason, message = Reason.START_FAILED, "the gateway did not start; see its log"
    elif ledger and ledger.outage:
        reason, message = _OUTAGES[plan.stage, ledger.outage.cause], ledger.outage.message
    else:
        return None
    return Report(outcome=Outcome.INFRASTRUCTURE_FAILED, reason=reason, message=message)


def _inspect_both(
    plan: Plan, pod: PodFolders, ending: Ending, ledger: Ledger | None, judge_ledger: Ledger | None
) -> Findings:
    """Shared isolation. `ending` is the verifier's."""
    assert plan.grading
    solved = _inspect_agent(plan, pod, _read_ending(paths.SIGNALS), ledger)
    verdict = _grade(plan.grading, handover.folders(pod), ending)
    if solved.report.outcome:
        return solved
    # A judge's ledger that is missing is no outage here: the agent may have taken the gateway's port.
    if judge_ledger and (outage := _outage(plan.grading, judge_ledger)):
        return Findings(outage)
    message = "; ".join(filter(None, [verdict.message, solved.report.message]))
    details = solved.report.details | verdict.details
    return Findings(verdict.model_copy(update={"message": message, "details": details}), solved.submission)


def _inspect_agent(plan: Plan, pod: PodFolders, ending: Ending, ledger: Ledger | None) -> Findings:
    assert plan.agent
    try:
        entries = submissions.survey(pod.submission, plan.task.resources.storage_mi << 20)
    except LimitError as error:
        message = f"{plan.task.submission_path} cannot be saved: {error}"
        return Findings(
            Report(outcome=Outcome.AGENT_FAILED, reason=Reason.SUBMISSION_TOO_LARGE, message=message)
        )
    details = benchmarks.solver(plan.format).describe(plan, pod)
    try:
        details |= agents.starter(plan.agent.kind).describe(plan, pod)
    except ProctorError as error:
        return Findings(
            Report(outcome=Outcome.AGENT_FAILED, reason=error.reason, message=error.message, details=details)
        )
    if skipped := sum(not (entry.is_file or entry.is_folder) for entry in entries):
        details["skippedLinks"] = skipped
    reason, message = _explain(plan, ending, ledger)
    return Findings(Report(reason=reason, message=message, details=details), entries)


def _explain(plan: Plan, ending: Ending, ledger: Ledger | None) -> tuple[Reason, str]:
    if ledger and ledger.budget_spent:
        return Reason.TOKEN_BUDGET_SPENT, f"the agent was stopped after {ledger.usage.tokens:,} tokens"
    if ending.cause == "TimedOut":
        return Reason.AGENT_TIMED_OUT, f"the agent was stopped at its limit of {plan.timeout_seconds} s"
    if ending.exit_code is None:
        return Reason.AGENT_CRASHED, "the agent was killed"
    if ending.exit_code:
        return Reason.AGENT_CRASHED, f"the agent exited with status {ending.exit_code}"
    return Reason.AGENT_FINISHED, ""
