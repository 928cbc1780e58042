"""Records of made-up runs, with their stored files, for tests of the command line."""

import io
import tarfile
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hack.testbed import catalogs
from hack.testbed.scripted_site import AGENT, CLAIM
from proctor.api.result import ResultSpec
from proctor.api.run import RunStatus
from proctor.cli.export import write_export
from proctor.cli.record import RunRecord
from proctor.kube.resources import Run
from proctor.steps.read import send
from proctor.storage.archives import unpack
from proctor.storage.layout import attempt_folder
from proctor.storage.store import Store

START = datetime(2026, 1, 5, tzinfo=UTC)
UID = "11111111-2222-3333-4444-555555555555"


def result(task, score=None, outcome="Scored", reason="Graded", attempt=1, run_uid=UID, **fields):
    def ended(stage, minute, **more):
        moments = {"created_at": 0, "started_at": 1, "finished_at": 9}
        times = {name: START + timedelta(minutes=minute + offset) for name, offset in moments.items()}
        files = f"{attempt_folder(run_uid, task, attempt)}/{stage}-1-abcd"
        return {"stage": stage, "number": 1, "job": "job", "reason": reason, "files": files, **times, **more}

    tries = [ended("solve", 0), ended("verify", 10, outcome=outcome)]
    facts = {"task": task, "attempt": attempt, "outcome": outcome, "score": score, "reason": reason}
    return ResultSpec(**facts, **{"tries": tries} | fields)


def record(results, catalog=None, name="run", departures=(), **spec):
    """An ended run, scored by its benchmark's own rule."""
    catalog = catalog or catalogs.catalog(list(dict.fromkeys(result.task for result in results)))
    binding = {
        "catalogDigest": f"sha256:{uuid.uuid5(uuid.UUID(UID), catalog.to_json()).hex * 2}",
        "metricDefinition": catalog.metric_definition,
        "stepImage": "proctor:test",
        "benchmark": {"format": catalog.format, "source": CLAIM, "storage": CLAIM},
    }
    body = {
        "kind": "EvaluationRun",
        "metadata": {"name": name, "namespace": "evals", "uid": UID, "generation": 1},
        "spec": {"benchmarkRef": {"name": "suite"}, "agent": AGENT} | spec,
        "status": {"binding": binding},
    }
    made = RunRecord(Run.of(body), catalog, results)
    made = replace(made, results=[ended for ended in results if ended.task in made.tasks])
    board, selected = made.rescored(), len(made.tasks)
    reason = "Final" if board.final else "NotFinal"
    status = RunStatus(
        **vars(board) | {"departures": [*departures, *board.departures]},
        phase="Succeeded" if board.final else "Failed",
        binding=binding,
        start_time=START,
        completion_time=START + timedelta(minutes=20),
        metric_definition=catalog.metric_definition,
        scope={"selected": selected, "total": catalog.suite_size, "subset": selected < catalog.suite_size},
        conditions=[
            {"type": "Progressing", "status": "False", "reason": reason, "lastTransitionTime": START}
        ],
    )
    return replace(made, run=replace(made.run, status=status))


def store_files(storage, past, logs=None, submission=None):
    folder = storage / past.files
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (logs or {}).items():
        (folder / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "logs" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    if submission is not None:
        with tarfile.open(folder / "submission.tar", "w") as archive:
            for name, content in submission.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


def export(made, folder, storage=None, diagnostics=False):
    """Exports through the reader's own tar stream. Returns what was left out."""

    def fetch(wanted, scratch):
        stream, arrivals = io.BytesIO(), folder.with_name(f"{folder.name}-arrivals")
        send(Store.in_folder(storage or arrivals), list(wanted), stream)
        unpack(io.BytesIO(stream.getvalue()), arrivals)
        for number, target in enumerate(wanted.values()):
            if (arrivals / str(number)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                (arrivals / str(number)).rename(target)

    return write_export(made, folder, fetch, diagnostics)
