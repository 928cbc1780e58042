"""Pods that take time to stage, work and save, and a record of what each one really did."""

import random
import time
from datetime import UTC, datetime

from hack.testbed.kubelet import ScriptedPod, fault, scored, terminated
from proctor.api import labels
from proctor.api.plan import Submission
from proctor.api.report import Report
from proctor.kube.pods import JOB_UID_LABEL
from proctor.steps import submissions
from proctor.storage.layout import REPORT_FILE, try_folder
from proctor.storage.store import Store

SCORES = {"t1": 1.0, "t2": 0.5, "t3": 0.25, "t4": 0.125, "t5": 0.0, "crashes": 0.75, "fills-memory": 0.375}
TASKS = [*SCORES, "fills-disk"]
_SECONDS = {"staging": (0.2, 0.6), "working": (0.8, 2.0), "saving": (0.2, 0.6)}
_OUTAGES = {"solve": ("model", "ModelUnavailable"), "verify": ("judge", "JudgeUnavailable")}


class Life(ScriptedPod):
    phase = "staging"  # then working, saving and ended
    due = 0.0
    worked = False  # its agent or verifier started
    deed = None  # what the agent came to by itself: "saved" or "overflowed"
    struck = False  # a fault was aimed at it
    stranded = False  # its node is gone
    deleting = removed = False

    @property
    def job_uid(self):
        return self.body["metadata"]["labels"][JOB_UID_LABEL]

    @property
    def task_state(self):
        return (
            terminated(137, "OOMKilled")
            if (self.role, self.task) == ("solve", "fills-memory")
            else terminated()
        )


class Kubelet:
    """`note` takes watch events. Only `tick` writes, so that a Pod ends in exactly one way."""

    def __init__(self, kube, folder, index_report, seed):
        self.lives = {}
        self.down = set()  # of store, model and judge
        self.outages_met = 0
        self.pace = 0.0
        self.lost_nodes = set()
        self._kube, self._folder, self._index_report = kube, folder, index_report
        self._store = Store.in_folder(folder / "store")
        self._random = random.Random(seed)

    def note(self, event):
        body, metadata = event["object"], event["object"]["metadata"]
        if "nodeName" in body["spec"] and labels.ROLE in metadata["labels"]:
            if not (life := self.lives.get(metadata["uid"])):
                life = Life(self._kube, body)
                self._enter(life, "staging")
                self.lives[metadata["uid"]] = life
            life.deleting |= "deletionTimestamp" in metadata

    def of_tasks(self):
        return [life for life in list(self.lives.values()) if life.role in ("solve", "verify")]

    def tick(self):
        for life in list(self.lives.values()):
            if life.node in self.lost_nodes:
                life.stranded |= life.phase != "ended"
            elif life.phase != "ended":
                self._advance(life)
            elif life.deleting and not life.removed:
                life.removed = True
                life.delete(gracePeriodSeconds=0, preconditions={"uid": life.body["metadata"]["uid"]})

    def _advance(self, life):
        if life.stranded:  # the node is back, and its containers are not
            life.finish(None, exit_code=137, reason="ContainerStatusUnknown")
        elif life.deleting and life.phase != "saving":
            self._interrupt(life)
        elif life.role == "index":
            life.finish(self._index_report)
        elif life.role == "record":
            life.finish(Report(reason="StepDone"))
        elif life.role == "proxy":
            if life.phase == "staging":
                life.serve()
                life.phase = "working"
        elif life.role == "probe":
            if not self.down:
                life.finish(Report(reason="Recovered"))
        elif time.monotonic() >= life.due:
            {"staging": self._start, "working": self._stop, "saving": self._end}[life.phase](life)
        if life.over:
            life.phase = "ended"

    def _enter(self, life, phase):
        life.phase, life.due = phase, time.monotonic() + self.pace * self._random.uniform(*_SECONDS[phase])

    def _start(self, life):
        if "store" in self.down:
            self.outages_met += 1
            return life.fail_step("stage", fault("StorageUnavailable", "the task could not be fetched"))
        if wanted := life.plan.get("submission"):
            restored = submissions.restore(Submission.model_validate(wanted), self._folder, self._store)
            if restored.outcome:
                return life.fail_step("stage", restored)
        life.worked = True
        life.start()
        return self._enter(life, "working")

    def _stop(self, life):
        if (life.role, life.task) == ("solve", "fills-disk"):
            life.deed = "overflowed"
            states = life._prepared() | {"task": terminated(137)}
            return life.write("Failed", states, reason="Evicted", message="over its ephemeral-storage limit")
        running = {"running": {"startedAt": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}}
        life.write("Running", life._prepared() | {"task": life.task_state, "collect": running})
        return self._enter(life, "saving")

    def _end(self, life):
        service, reason = _OUTAGES[life.role]
        if self.down & {service, "store"}:
            self.outages_met += 1
            report = fault(reason if service in self.down else "StorageUnavailable", "503")
        elif life.role == "verify":
            report = scored(SCORES[life.task])
        else:
            reason = "AgentFinished" if life.task.startswith("t") else "AgentCrashed"
            report, life.deed = self._save(life, Report(reason=reason)), "saved"
        state = life.task_state["terminated"]
        life.finish(report, state["exitCode"], state["reason"])

    def _interrupt(self, life):
        if life.phase == "staging":
            return life.write("Failed", {"stage": terminated(143)})
        report = Report(outcome="VerifierFailed", reason="RewardMissing", interrupted=True)
        if life.role == "solve":
            report = self._save(life, Report(reason="AgentCrashed", interrupted=True))
        return life.finish(report, exit_code=143)

    def _save(self, life, report):
        folder = try_folder(life.plan["folder"], life.role, life.number, life.job_uid)
        report = report.model_copy(update={"digest": submissions.save([], folder, self._store)})
        with self._store.open(f"{folder}/{REPORT_FILE}", "wb") as stream:
            stream.write(report.to_json().encode())
        return report
