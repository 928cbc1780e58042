from hack.testbed.catalogs import task
from hack.testbed.suites import write_files
from proctor.api.plan import JOB_UID_VARIABLE
from proctor.inside import paths
from proctor.steps import storing
from tests.support.frontier_pod import plan_for

CHECKPOINT = "agent/evolution/checkpoint.zip"


def test_a_checkpoint_is_stored_while_the_search_runs_and_a_failure_to_do_so_is_survived(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(paths, "LOGS", tmp_path / "logs")
    monkeypatch.setattr(paths, "STORAGE", storage := tmp_path / "storage")
    monkeypatch.setattr(storing, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setenv(JOB_UID_VARIABLE, "job-uid")
    checkpoints = storing.Checkpoints(plan_for(task("t"), "solve", agent={"openEvolve": {}}))
    storage.touch()
    for content in ("first", "second"):
        write_files(paths.LOGS, {CHECKPOINT: content})
        checkpoints.save_if_due()
        if storage.is_file():
            storage.unlink()
            checkpoints.save_if_due()
        assert [file.read_text() for file in storage.glob(f"**/solve-1-job-uid/logs/{CHECKPOINT}")] == [
            content
        ]
