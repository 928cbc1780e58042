"""The `collect` sidecar: waits until every process of the task is dead, then saves what it left.

The kubelet sends a sidecar SIGTERM only after the main container has ended. The task cannot forge that.
"""

import os
import signal
import time

from proctor.api.plan import JOB_UID_VARIABLE, Plan
from proctor.api.report import Outcome, Report
from proctor.benchmarks.interface import PodFolders
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.reasons import Reason
from proctor.steps import handover, submissions
from proctor.steps.inspection import Findings, inspect, read_ledger
from proctor.storage.layout import LOGS_FOLDER, REPORT_FILE, try_folder
from proctor.storage.store import Store

# Waiting for the store is far cheaper than solving again. This stays within the Pod's grace period.
_STORE_PATIENCE_SECONDS = 300
_TICK_SECONDS = 0.2


def run(plan_json: str) -> Report:
    plan, pod = Plan.model_validate_json(plan_json), PodFolders()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    paths.COLLECTING.touch()
    while not signal.sigtimedwait({signal.SIGTERM}, _TICK_SECONDS):
        if handover.is_due(plan, pod):
            handover.deliver(pod, read_ledger(paths.LEDGER))

    ledger, judge_ledger = read_ledger(paths.LEDGER), read_ledger(paths.JUDGE_STATE / paths.LEDGER.name)
    findings = inspect(plan, pod, paths.LOGS, ledger, judge_ledger)
    usages = {"usage": ledger and ledger.usage, "judge_usage": judge_ledger and judge_ledger.usage}
    report = findings.report.model_copy(update=usages)
    return _store_patiently(plan, pod, Findings(report, findings.submission))


def _store_patiently(plan: Plan, pod: PodFolders, findings: Findings) -> Report:
    deadline = time.monotonic() + _STORE_PATIENCE_SECONDS
    while True:
        try:
            return _store(plan, pod, findings)
        except (OSError, ProctorError) as error:
            message = f"the files could not be stored: {error}"
        print(message, flush=True)
        if time.monotonic() > deadline:
            return Report(
                outcome=Outcome.INFRASTRUCTURE_FAILED,
                reason=Reason.STORAGE_UNAVAILABLE,
                message=message,
                usage=findings.report.usage,
                judge_usage=findings.report.judge_usage,
            )
        time.sleep(5)


def _store(plan: Plan, pod: PodFolders, findings: Findings) -> Report:
    store, report = Store.in_pod(plan.storage), findings.report
    folder = try_folder(plan.folder, plan.stage, plan.try_number, os.environ[JOB_UID_VARIABLE])
    if findings.submission is not None:
        report = report.model_copy(update={"digest": submissions.save(findings.submission, folder, store)})
    store.upload(pod.logs, f"{folder}/{LOGS_FOLDER}")
    with store.open(f"{folder}/{REPORT_FILE}", "wb") as stream:
        stream.write(report.to_json().encode())
    return report
