"""What `collect` makes of an ended task: a report, and the submission to save."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from proctor import agents, benchmarks
from proctor.api.ledger import Ledger
from proctor.api.plan import Plan
from proctor.api.reasons import Reason
from proctor.api.report import Outcome, Report, Stage
from proctor.benchmarks.interface import PodFolders
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.inside.launch import Ending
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
    for loss in copy_what_fits(task_logs, pod.logs, LOG_LIMITS, MAX_LOG_FILE_BYTES)[:20]:
        print(f"not stored from {task_logs}: {loss}")
    ending = _read_ending(task_logs)
    if plan.grading and handover.has_happened(pod):
        findings = _inspect_both(plan, pod, ending, ledger, judge_ledger)
    elif ending.cause == "NotStarted":
        report = Report(outcome=plan.stage.failure, reason=Reason.NOT_STARTED, message=ending.message)
        findings = Findings(report)
    elif plan.grading:
        message = (
            "the task's container was killed before the tests could run in it, as a rule for lack of memory"
        )
        findings = Findings(
            Report(outcome=Outcome.AGENT_FAILED, reason=Reason.AGENT_CRASHED, message=message)
        )
    elif plan.stage is Stage.SOLVE:
        findings = _inspect_agent(plan, pod, ending, ledger)
    else:
        findings = Findings(benchmarks.verifier(plan.format).grade(plan, pod, ending))
    if ending.cause == "Terminated":
        findings = Findings(findings.report.model_copy(update={"interrupted": True}), findings.submission)
    # Last, since grading also cleans the logs that are stored.
    return Findings(outage) if (outage := _outage(plan, ledger)) else findings


def _read_ending(folder: Path) -> Ending:
    try:
        return TypeAdapter(Ending).validate_json(read_file(folder, paths.ENDING.name, 8192) or b"")
    except (LimitError, ValidationError):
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
    if ending.cause == "NotStarted":
        verdict = Report(outcome=Outcome.VERIFIER_FAILED, reason=Reason.NOT_STARTED, message=ending.message)
    else:
        verdict = benchmarks.verifier(plan.format).grade(plan.grading, handover.folders(pod), ending)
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
