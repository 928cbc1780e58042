"""Resources and files of earlier releases open whole."""

import base64
import json
import shutil

import pytest

from proctor.api.benchmark import BenchmarkSpec, BenchmarkStatus
from proctor.api.packed_catalog import PackedCatalog
from proctor.api.plan import Submission
from proctor.api.report import Report
from proctor.api.result import ResultSpec
from proctor.api.run import RunSpec, RunStatus
from proctor.api.selection import select
from proctor.benchmarks import aggregator
from proctor.controller.run.state import ResultIndex
from proctor.steps.submissions import restore
from proctor.storage.store import Store
from tests.support.command_line import proctor
from tests.support.stored import VERSIONS, stored_objects

pytestmark = pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)


def whole(model, data):
    return model.model_validate(data, extra="forbid")


def test_resources_open_and_their_results_still_give_the_recorded_metrics(version):
    for benchmark in stored_objects(version, "Benchmark"):
        whole(BenchmarkSpec, benchmark["spec"])
        assert whole(BenchmarkStatus, benchmark["status"]).phase == "Ready"
    shards = (shard["binaryData"].values() for shard in stored_objects(version, "ConfigMap"))
    catalogs = {
        packed.digest: packed for packed in (PackedCatalog(base64.b64decode(*data)) for data in shards)
    }
    for run in stored_objects(version, "EvaluationRun"):
        spec, status = whole(RunSpec, run["spec"]), whole(RunStatus, run["status"])
        catalog = catalogs[status.binding.catalog_digest].unpack()
        index = ResultIndex(select(catalog, spec.tasks), spec.attempts)
        for result in stored_objects(version, "TaskResult"):
            if result["metadata"]["labels"]["proctor.dev/run"] == run["metadata"]["name"]:
                index.add(whole(ResultSpec, result["spec"]))
        board = aggregator(catalog.format).aggregate(catalog, spec, index.by_task)
        assert (board.metrics, board.final) == (status.metrics, True)


def test_stored_reports_open_and_stored_submissions_can_be_graded_again(version, tmp_path):
    store = Store.in_folder(version / "storage")
    for number, result in enumerate(stored_objects(version, "TaskResult")):
        solved, verified = ResultSpec.model_validate(result["spec"]).tries
        report = json.loads((version / "storage" / verified.files / "report.json").read_bytes())
        assert whole(Report, report).score == result["spec"]["score"]
        restore(
            Submission(folder=solved.files, digest=solved.submission_digest), tmp_path / str(number), store
        )
        assert any((tmp_path / str(number)).iterdir())


def test_an_export_opens_with_no_cluster(version, tmp_path):
    folder = shutil.copytree(version / "export", tmp_path / "export")
    assert json.loads(proctor("results", folder, "-o", "json").stdout)["metrics"]["score"] == 68.75
    assert proctor("summarize", folder).returncode == 0
    assert json.loads((folder / "summary.json").read_bytes())["mean_task_score_100"] == 68.75
