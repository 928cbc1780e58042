"""The `collect` sidecar: reports on each phase, releases the next, and at the end saves what the task left.

The kubelet sends a sidecar SIGTERM only after the main container has ended. The task cannot forge that.
"""

import os
import signal
import time
from contextlib import suppress

from proctor.api.base import Json
from proctor.api.ledger import Ledger
from proctor.api.plan import JOB_UID_VARIABLE, Plan
from proctor.api.report import Outcome, Report, Usage
from proctor.benchmarks.pod_interface import PodFolders
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.reasons import Reason
from proctor.steps import phases, submissions
from proctor.steps.phase_report import copy_logs, read_ending, report_on
from proctor.storage.layout import LOGS_FOLDER, REPORT_FILE, try_folder
from proctor.storage.store import Store

# Waiting for the store is far cheaper than solving again. This stays within the Pod's grace period.
_STORE_SECONDS = 300
_TICK_SECONDS = 0.2


def run(plan_json: str) -> Report:
    plan = Plan.model_validate_json(plan_json)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    paths.COLLECTING.touch()
    while not signal.sigtimedwait({signal.SIGTERM}, _TICK_SECONDS):
        number = phases.current(plan)
        if phases.is_over(plan, number) and not phases.is_concluded(number):
            ending = read_ending(paths.phase_ending(number))
            report = report_on(plan, number, _folders(plan, number), ending, _ledger(number))
            phases.keep_report(number, report)
            phases.release(number + 1, empty=report.outcome not in (None, Outcome.SCORED))
    return _finish(plan)


def _folders(plan: Plan, number: int) -> PodFolders:
    # Where phases follow one another, only a copy of the submission is safe from the later ones.
    submission = paths.PRIVATE / "submission" if len(plan.phases) > 1 else paths.SUBMISSION
    return PodFolders(files=phases.files_folder(number), submission=submission)


def _ledger(number: int) -> Ledger | None:
    file = paths.gateway_folder(number) / paths.LEDGER
    return Ledger.model_validate_json(file.read_bytes()) if file.exists() else None


def _finish(plan: Plan) -> Report:
    number, ending = phases.current(plan), read_ending(paths.ENDING)
    pod, reports = _folders(plan, number), [phases.kept_report(earlier) for earlier in range(number)]
    if phases.is_concluded(number):  # it failed, and so the next was withheld
        with suppress(OSError):
            copy_logs(pod)
        reports.append(phases.kept_report(number))
    else:
        cut_off = number < len(plan.phases) - 1
        reports.append(report_on(plan, number, pod, ending, _ledger(number), cut_off))

    report, update = reports[-1], _usages(plan)
    if report.outcome is Outcome.INFRASTRUCTURE_FAILED:
        return _store_patiently(plan, pod, report.model_copy(update=update), has_submission=False)
    update |= {
        "message": "; ".join(each.message for each in reversed(reports) if each.message),
        "details": {name: value for each in reports for name, value in each.details.items()},
        "interrupted": ending.cause == "Terminated" or None,
    }
    has_submission = any(each.outcome is None for each in reports)
    return _store_patiently(plan, pod, report.model_copy(update=update), has_submission)


def _usages(plan: Plan) -> Json:
    usages: Json = {}
    for number, phase in enumerate(plan.phases):
        if ledger := _ledger(number):
            field = "usage" if phase.stage is plan.stage else "judge_usage"
            usages[field] = usages.get(field, Usage()) + ledger.usage
    return usages


def _store_patiently(plan: Plan, pod: PodFolders, report: Report, has_submission: bool) -> Report:
    deadline = time.monotonic() + _STORE_SECONDS
    while True:
        try:
            return _store(plan, pod, report, has_submission)
        except (OSError, ProctorError) as error:
            message = f"the files could not be stored: {error}"
        print(message, flush=True)
        if time.monotonic() > deadline:
            outcome, reason = Outcome.INFRASTRUCTURE_FAILED, Reason.STORAGE_UNAVAILABLE
            return Report(outcome=outcome, reason=reason, message=message, **_usages(plan))
        time.sleep(5)


def _store(plan: Plan, pod: PodFolders, report: Report, has_submission: bool) -> Report:
    store = Store.in_pod(plan.storage)
    folder = try_folder(plan.folder, plan.stage, plan.try_number, os.environ[JOB_UID_VARIABLE])
    if has_submission:
        entries = submissions.list_entries(pod.submission, plan.task.resources.storage_mi << 20)
        report = report.model_copy(update={"digest": submissions.save(entries, folder, store)})
    store.upload(pod.logs, f"{folder}/{LOGS_FOLDER}")
    with store.open(f"{folder}/{REPORT_FILE}", "wb") as stream:
        stream.write(report.to_json().encode())
    return report
