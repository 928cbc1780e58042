import io
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from hack.testbed import catalogs
from hack.testbed.records import UID, export, record, result, store_files, voided
from proctor.api.common import TemplateValue
from proctor.api.controls import NamedObject
from proctor.api.report import Report, Usage
from proctor.cli.export.checks import check_export
from proctor.cli.export.folder import read_export
from proctor.errors import UserError
from proctor.specs.reader import StorageAccess, folders_to_mount, reader_pod
from proctor.steps.read import send
from proctor.storage.archives import unpack
from proctor.storage.store import Store
from tests.support.command_line import proctor
from tests.support.harbor_tasks import index_dataset, write_task

EVERY_ENDING = [
    result("pass", 1.0),
    result("half", 0.5),
    result("empty", 0.0, reason="MissingArtifact"),
    result("invalid", outcome="VerifierFailed", reason="InvalidScore"),
    result("incomplete", outcome="VerifierFailed", reason="EvaluationIncomplete"),
    result("unknown", outcome="VerifierFailed", reason="CompletionUnknown"),
    result("judge-down", outcome="InfrastructureFailed", reason="JudgeUnavailable"),
    result("cancelled", outcome="Cancelled", reason="Cancelled", tries=[]),
]
FULL_MARKS = '{"task_score": 1.0, "evaluation_complete": 1.0}'
COUNTS = {
    "expected": "n_tasks_expected",
    "trialsFound": "n_trials_found",
    "graded": "n_graded",
    "passed": "n_passed",
    "zeroMissingArtifact": "n_zero_missing_artifact",
    "verifierFailed": "n_verifier_failed",
    "missingOrErrored": "n_missing_or_errored",
}


def everything_in(out):
    return b"".join(file.read_bytes() for file in out.rglob("*") if file.is_file())


def summarized(out):
    written = (out / "summary.json").read_bytes()
    assert proctor("summarize", out).returncode == 0
    assert (out / "summary.json").read_bytes() == written
    return json.loads(written)


@pytest.mark.parametrize("diagnostics", [False, True])
def test_summarize_agrees_with_the_status_of_a_subset_with_every_ending(tmp_path, diagnostics):
    suite = catalogs.catalog([*(ended.task for ended in EVERY_ENDING), "left-out"])
    run = record(EVERY_ENDING, suite, tasks={"exclude": ["left-out"]})
    for ended in (EVERY_ENDING[0], EVERY_ENDING[6]):  # the second was written while the judge was down
        store_files(tmp_path, ended.tries[1], {"verifier/reward.json": FULL_MARKS})
    export(run, tmp_path / "out", tmp_path, diagnostics)
    summary, status = summarized(tmp_path / "out"), run.run.status
    assert summary["mean_task_score_100"] == status.metrics["score"] == 150 / 8
    assert summary["pass_rate"] * 100 == status.metrics["passRatePercent"]
    assert {name: summary[key] for name, key in COUNTS.items()} == status.counts


def test_later_attempts_are_summarized_apart(tmp_path):
    run = record([result("a", 0.25), result("a", 1.0, attempt=2)], attempts=2)
    export(run, tmp_path / "out")
    assert summarized(tmp_path / "out")["mean_task_score_100"] == run.run.status.metrics["score"] == 25
    assert summarized(tmp_path / "out/attempt-2")["mean_task_score_100"] == 100


def test_frontier_engineering_is_scored_again_by_its_own_rule(tmp_path):
    details = {
        "format": "FrontierEngineering",
        "details": {"podium": "2026-04"},
    }
    run = record([result("JobShop/abz", 99.0)], catalogs.catalog(["JobShop/abz"], **details))
    export(run, tmp_path / "out")
    printed = dict(line.split() for line in proctor("summarize", tmp_path / "out").stdout.splitlines())
    assert {name: float(value) for name, value in printed.items()} == run.run.status.metrics
    series = json.loads((tmp_path / "out/metrics.json").read_text())["series"]
    assert {entry["series_id"]: entry["value"] for entry in series}["medal_score_v1.native@1"] == 1 / 47
    assert (tmp_path / "out/scores.csv").read_text().split() == ["task,score", "JobShop/abz,99.0"]


def test_files_come_from_each_trys_own_folder_and_diagnostics_only_on_request(tmp_path):
    inherited, binary = result("a", 1.0, run_uid="earlier", inherited_from="first"), bytes(range(256))
    logs = {"agent/output.txt": "thinking", "verifier/reward.json": "forged by the agent"}
    store_files(tmp_path, inherited.tries[0], logs, {"plots/fit.png": binary})
    store_files(
        tmp_path, inherited.tries[1], {"verifier/why": "the answer", "verifier/reward.json": FULL_MARKS}
    )
    assert export(record([inherited]), tmp_path / "out", tmp_path).left_out == []
    assert (tmp_path / "out/a__1/artifacts/app/output/plots/fit.png").read_bytes() == binary
    assert (tmp_path / "out/a__1/agent/output.txt").read_text() == "thinking"
    assert b"the answer" not in everything_in(tmp_path / "out")
    assert b"forged" not in everything_in(tmp_path / "out")
    export(record([inherited]), tmp_path / "full", tmp_path, diagnostics=True)
    assert (tmp_path / "full/a__1/verifier/why").read_text() == "the answer"


def test_a_literal_that_was_filled_into_a_compose_file_is_not_in_the_catalog(tmp_path):
    compose = "services:\n  db:\n    image: db\n    command: [db, '--login=me:${DB_PASSWORD}']\n"
    compose += "    environment: {PASSWORD: '${DB_PASSWORD}', PIN: '${PIN_SECRET}', WHERE: '${REGION}'}"
    write_task(tmp_path / "tasks/t", files={"environment/docker-compose.yaml": compose})
    values = {"DB_PASSWORD": "made$up-pa$$word", "PIN_SECRET": "zq47", "REGION": "eu-central"}
    values = [{"name": name, "value": value} for name, value in values.items()]
    made = record([result("t", 1.0)], index_dataset(tmp_path, templateValues=values))
    assert "made$$up" in made.catalog.to_json()
    status = made.run.status
    benchmark = status.binding.benchmark.but(template_values=[TemplateValue(**each) for each in values])
    made = replace(
        made, run=replace(made.run, status=status.but(binding=status.binding.but(benchmark=benchmark)))
    )
    export(made, tmp_path / "out")
    assert not [trace for trace in (b"made$", b"zq47") if trace in everything_in(tmp_path / "out")]
    [service] = read_export(tmp_path / "out").catalog.tasks[0].solve.compose.services
    assert service.env == {"PASSWORD": "[masked]", "PIN": "[masked]", "WHERE": "eu-central"}


def test_the_literal_of_an_earlier_run_is_masked_in_the_work_that_is_inherited(tmp_path):
    def agent(token):
        return {"command": {"argv": ["solve"], "env": [{"name": "HF_TOKEN", "value": token}]}}

    old = "made-up-old-token"
    inherited = result("a", 1.0, message=f"said {old}", run_uid="earlier")
    store_files(tmp_path, inherited.tries[0], {"agent/output.txt": old}, {"notes": old.encode(), old: b""})
    earlier = record([inherited], agent=agent(old)).run
    export(
        record([inherited], agent=agent("made-up-new-token")), tmp_path / "out", tmp_path, ancestors=[earlier]
    )
    assert old.encode() not in everything_in(tmp_path / "out")
    submitted = tmp_path / "out/a__1/artifacts/app/output"
    assert {file.name: file.read_text() for file in submitted.iterdir()} == {
        "notes": "[masked]",
        "[masked]": "",
    }
    assert proctor("verify", tmp_path / "out").returncode == 0


def test_literal_secrets_are_masked_in_manifests_messages_and_files(tmp_path):
    secrets = ["header-secret-1", "env-secret/2+2", "flag-secret-3", "url-secret-4", "joined-secret-5"]
    env = {
        "HF_TOKEN": secrets[1],
        "DB": f"postgres://me:{secrets[3]}@db/x",
        "PIN_KEY": "1234",
        "MODE": "careful-mode",
    }
    command = {
        "argv": ["solve", "--api-key", secrets[2], f"--auth-token={secrets[4]}"],
        "env": [{"name": name, "value": value} for name, value in env.items()],
    }
    model = {
        "name": "my-model",
        "baseURL": "https://models.example",
        "apiKeyFrom": {"secretKeyRef": {"name": "model", "key": "apiKeyName"}},
        "headers": [{"name": "X-Team", "value": f"Bearer {secrets[0]}"}],
        "parameters": {"max_tokens": 100},
    }
    ended, leak = result("a", 1.0, message=f"said {secrets[1]}"), " ".join(secrets).encode()
    across_chunks = b"x" * ((1 << 20) - 5) + leak + b" env-secret%2F2%2B2"
    store_files(tmp_path, ended.tries[0], {"agent/output.txt": across_chunks}, {"notes": leak})
    export(record([ended], agent={"command": command}, model=model), tmp_path / "out", tmp_path)
    assert b"-secret" not in everything_in(tmp_path / "out")
    assert (tmp_path / "out/a__1/artifacts/app/output/notes").read_bytes() == b" ".join([b"[masked]"] * 5)
    spec = yaml.safe_load((tmp_path / "out/proctor/run.yaml").read_text())["spec"]
    assert [variable["value"] for variable in spec["agent"]["command"]["env"][2:]] == [
        "[masked]",
        "careful-mode",
    ]
    assert (spec["model"]["apiKeyFrom"], spec["model"]["parameters"]) == (
        model["apiKeyFrom"],
        {"max_tokens": 100},
    )


def test_the_record_is_read_back_with_its_revisions_and_departures(tmp_path):
    suite = catalogs.catalog(["a"], revisions={"tasks": "abc123"})
    run = record([result("a", 0.5)], suite, departures=[{"type": "Judge", "message": "another"}])
    export(run, tmp_path / "out")
    assert read_export(tmp_path / "out") == run
    provenance = json.loads((tmp_path / "out/proctor/provenance.json").read_text())
    assert (provenance["revisions"], provenance["departures"][0]["type"]) == ({"tasks": "abc123"}, "Judge")


@pytest.mark.parametrize(
    ("format", "trials"), [("FrontierChallenge", 2), ("FrontierEngineering", 4), ("Harbor", 4)]
)
def test_every_format_is_a_harbor_job_with_its_trials_score_and_cost(tmp_path, format, trials):
    results = [result("a", 0.25, attempt=number, usage=Usage(cost=0.5)) for number in (1, 2)]
    results += [result("b", outcome="Cancelled", attempt=number, tries=[]) for number in (1, 2)]
    run = record(results, catalogs.catalog(["a", "b"], format=format), attempts=2)
    export(run, out := tmp_path / "out")
    job, scored, cancelled = (
        json.loads((out / each / "result.json").read_text()) for each in ("", "a__1", "b__1")
    )
    assert job["n_total_trials"] == job["stats"]["n_completed_trials"] == trials
    assert job["stats"]["cost_usd"] == trials / 4
    assert job["stats"]["evals"]["command__made-up"]["metrics"][0]["mean"] == run.run.status.metrics["score"]
    assert scored["verifier_result"]["rewards"]["reward"] == 0.25
    assert (cancelled["verifier_result"], bool(cancelled["finished_at"])) == (None, True)


@pytest.mark.parametrize(
    ("format", "earned", "counts_as"),
    [("FrontierChallenge", 1, 0), ("FrontierEngineering", 1, -1e18), ("Harbor", 1, 0), ("Harbor", -2, -2)],
)
def test_a_reward_that_does_not_count_is_set_aside(tmp_path, format, earned, counts_as):
    suite = catalogs.catalog(["void", "lost"], format=format)
    results = [voided(result("void", earned), suite), result("lost", outcome="InfrastructureFailed")]
    for ended in results:
        store_files(tmp_path, ended.tries[0], submission={})
        store_files(tmp_path, ended.tries[1], {"verifier/reward.json": FULL_MARKS})
    export(record(results, suite), out := tmp_path / "out", tmp_path, diagnostics=True)
    places = {
        str(file.parent.relative_to(out))
        for file in out.rglob("reward.json")
        if file.read_text() == FULL_MARKS
    }
    assert places == {"void__1/verifier-void", "lost__1/verifier-void"}
    trial = json.loads((out / "void__1/result.json").read_text())
    assert trial["verifier_result"]["rewards"]["reward"] == counts_as
    assert trial["exception_info"]["exception_type"] == "Voided"
    assert check_export(out, read_export(out), thorough=True).changed == []
    trial["verifier_result"]["rewards"]["reward"] = 1
    (out / "void__1/result.json").write_text(json.dumps(trial))
    assert "which its result.json does not" in str(check_export(out, read_export(out), thorough=True).changed)


def test_a_trajectory_has_no_null_for_its_tools_and_an_id_that_no_other_run_has(tmp_path):
    made = []
    for name, uid in (("first", UID), ("second", UID.replace("1", "9"))):
        export(record([result("a", 1.0)], uid=uid), tmp_path / name)
        made.append(json.loads((tmp_path / name / "a__1/agent/trajectory.json").read_text()))
    assert made[0]["session_id"] != made[1]["session_id"]
    assert "tool_definitions" not in made[0]["agent"]


@pytest.mark.parametrize("format", ["FrontierChallenge", "FrontierEngineering", "Harbor"])
def test_an_export_is_the_same_wherever_it_is_written(tmp_path, format):
    suite = catalogs.catalog(["a"], format=format, details={"podium": "2026-04"})
    run = record([result("a", 1.0), result("a", 0.0, attempt=2)], suite, attempts=2)
    (tmp_path / "alice").mkdir()
    export(run, tmp_path / "alice/draft")
    export(run, tmp_path / "out")
    assert (tmp_path / "alice/draft/SHA256SUMS").read_text() == (tmp_path / "out/SHA256SUMS").read_text()
    assert str(tmp_path).encode() not in everything_in(tmp_path / "out")


@pytest.mark.parametrize("format", ["FrontierChallenge", "FrontierEngineering", "Harbor"])
def test_an_escape_character_is_spelt_out_in_every_table(tmp_path, format):
    hostile = "=a\x1b[2J\x9b\u202e"
    suite = catalogs.catalog([catalogs.task(hostile, category=hostile)], format=format)
    model = {"name": hostile, "baseURL": "https://models.example"}
    run = record([result(hostile, 1.0)], suite, hostile, [{"type": "Judge", "message": hostile}], model=model)
    export(run, out := tmp_path / "out")
    files = [file.read_text() for file in out.iterdir() if file.suffix in (".csv", ".md")]
    commands = [["results", out], ["compare", out, out], ["results", out, out, "-o", "csv"]]
    for text in [*files, *(proctor(*command).stdout for command in commands)]:
        assert r"a\x1b[2J\x9b\u202e" in text
        assert not set(text) & set("\x1b\x9b\u202e")
    for table in out.glob("*.csv"):
        assert table.read_text().splitlines()[1].startswith("'=a")


@pytest.mark.parametrize(("format", "full"), [("FrontierChallenge", 100), ("Harbor", 1)])
def test_tasks_with_no_category_have_a_row_beside_those_with_one(format, full):
    suite = catalogs.catalog([catalogs.task("a", category="optics"), "b", "c"], format=format)
    results = [result("a", 1.0), result("b", 0.5), result("c", 0.0)]
    assert record(results, suite).run.status.categories == {"optics": full, "(no category)": full / 4}
    assert record(results, suite, tasks={"ids": ["b", "c"]}).run.status.categories == {}


def test_a_folder_with_files_is_refused(tmp_path):
    (tmp_path / "mine").write_text("keep")
    with pytest.raises(UserError, match="not an empty folder"):
        export(record([result("a", 1.0)]), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_hostile_submission_leaves_nothing_behind(tmp_path):
    ended = result("a", 1.0)
    store_files(tmp_path / "storage", ended.tries[0], submission={"../../../../../escaped": b"x"})
    with pytest.raises(UserError, match="leads out"):
        export(record([ended]), tmp_path / "out", tmp_path / "storage")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out-arrivals", "storage"]


def test_a_lost_or_changed_submission_is_named(tmp_path):
    lost, changed = result("lost", 1.0), result("changed", 1.0)
    changed.tries[0] = changed.tries[0].model_copy(update={"submission_digest": "sha256:0"})
    store_files(tmp_path, changed.tries[0], submission={"answer": b"42"})
    losses = export(record([lost, changed]), tmp_path / "out", tmp_path).left_out
    assert [loss.partition(" ")[2] for loss in losses] == [
        "is no longer in the storage",
        "has changed since it was graded",
    ]
    assert not list((tmp_path / "out").rglob("answer"))


def test_the_reader_mounts_only_the_attempts_asked_for_and_read_only():
    paths = [
        f"runs/{UID}/a/attempt-1/solve-1-x/logs/agent",
        "runs/old/a/attempt-1/x",
        "runs/old/b/attempt-1/x",
    ]
    run = record([result("a", 1.0)], pod={"imagePullSecrets": [{"name": "runs"}]}).run
    binding = run.binding.but(image_pull_secrets=[NamedObject(name="charts")])
    pod = reader_pod(
        StorageAccess.of_run(replace(run, status=run.status.but(binding=binding))), folders_to_mount(paths)
    )["spec"]
    assert pod["imagePullSecrets"] == [{"name": "charts"}, {"name": "runs"}]
    mounts = pod["containers"][0]["volumeMounts"]
    assert [(mount["subPath"], mount["readOnly"]) for mount in mounts] == [
        (f"runs/{UID}/a/attempt-1", True),
        ("runs/old", True),
    ]
    assert pod["containers"][0]["image"] == "proctor:test"
    assert pod["activeDeadlineSeconds"]
    assert not pod["automountServiceAccountToken"]


def test_a_harbor_run_is_one_job_with_every_attempt(tmp_path):
    suite = catalogs.catalog([catalogs.task("a", submission_path="/logs/artifacts")], format="Harbor")
    won, lost = result("a", 1.0), result("a", outcome="AgentFailed", attempt=2, tries=[])
    store_files(tmp_path, won.tries[0], submission={".declared/app/out.txt": b"42"})
    export(record([won, lost], suite, attempts=2), tmp_path / "out", tmp_path)
    stats = json.loads((tmp_path / "out/result.json").read_text())["stats"]["evals"]["command__made-up"]
    assert (stats["metrics"], stats["pass_at_k"]) == ([{"mean": 0.5}], {"2": 1.0})
    assert stats["reward_stats"] == {"reward": {"1.0": ["a__1"]}}
    assert stats["exception_stats"] == {"AgentFailed": ["a__2"]}
    assert (tmp_path / "out/a__1/artifacts/app/out.txt").read_text() == "42"


def test_a_trial_has_the_agents_version_options_timeout_and_log_and_every_reward(tmp_path):
    suite, ended = catalogs.catalog(["a"], format="Harbor"), result("a", 1.0, details={"agentVersion": "2.1"})
    ended.tries[0] = ended.tries[0].but(reason="AgentTimedOut")
    store_files(tmp_path, ended.tries[0], {"agent/trial.log": "truncated"}, {})
    store_files(tmp_path, ended.tries[1])
    rewards = {f"check {number}": 1.0 for number in range(100)}
    report = Report(outcome="Scored", reason="Graded", score=1, rewards=rewards)
    (tmp_path / ended.tries[1].files / "report.json").write_text(report.to_json())
    agent, model = (
        {"name": "codex", "kwargs": {"max_turns": 5}},
        {"name": "m", "baseURL": "https://m.example"},
    )
    export(record([ended], suite, agent={"harbor": agent}, model=model), tmp_path / "out", tmp_path)
    trial = json.loads((tmp_path / "out/a__1/result.json").read_text())
    assert (trial["agent_info"]["version"], trial["config"]["agent"]["kwargs"]) == ("2.1", {"max_turns": 5})
    assert trial["exception_info"]["exception_type"] == "AgentTimeoutError"
    assert trial["verifier_result"]["rewards"] == rewards | {"reward": 1}
    assert (tmp_path / "out/a__1/trial.log").read_text() == "truncated"


@pytest.mark.parametrize("diagnostics", [False, True])
def test_each_step_has_its_reward_and_logs_and_its_tests_output_only_on_request(tmp_path, diagnostics):
    steps = [{"name": name, "agentSeconds": 1, "verifierSeconds": 1} for name in ("one", "two")]
    suite = catalogs.catalog([catalogs.task("a", isolation="Shared", steps=steps)], format="Harbor")
    ended = result("a", 1.0)
    ended.tries.pop()
    logs = {"steps/one/agent/output.txt": "said", "steps/one/verifier/test-stdout.txt": "the answer"}
    store_files(tmp_path, ended.tries[0], logs, {})
    earned = [{"name": "one", "rewards": {"reward": 1}}, {"name": "two"}]
    report = Report(
        reason="Graded", score=1, steps=[each | {"agentEnding": "AgentFinished"} for each in earned]
    )
    (tmp_path / ended.tries[0].files / "report.json").write_text(report.to_json())
    export(record([ended], suite), tmp_path / "out", tmp_path, diagnostics)
    one, two = json.loads((tmp_path / "out/a__1/result.json").read_text())["step_results"]
    assert (one["verifier_result"], two["verifier_result"]) == ({"rewards": {"reward": 1}}, None)
    assert (tmp_path / "out/a__1/steps/one/agent/output.txt").read_text() == "said"
    assert (b"the answer" in everything_in(tmp_path / "out")) == diagnostics


def test_a_shared_pods_verifier_logs_also_come_only_on_request(tmp_path):
    suite, ended = (
        catalogs.catalog([catalogs.task("a", isolation="Shared")], format="Harbor"),
        result("a", 1.0),
    )
    del ended.tries[1]
    store_files(tmp_path, ended.tries[0], {"verifier/test-stdout.txt": "the answer"})
    for diagnostics in (False, True):
        export(record([ended], suite), tmp_path / str(diagnostics), tmp_path, diagnostics)
        assert (b"the answer" in everything_in(tmp_path / str(diagnostics))) == diagnostics


def test_an_archive_may_arrive_in_small_pieces(tmp_path):
    (tmp_path / "file").write_bytes(bytes(300_000))
    stream = io.BytesIO()
    send(Store.in_folder(tmp_path), ["file", "missing"], stream)
    stream.seek(0)
    unpack(SimpleNamespace(read=lambda size: stream.read(min(size, 1000))), tmp_path / "out")
    assert [(file.name, file.stat().st_size) for file in (tmp_path / "out").iterdir()] == [("0", 300_000)]


def test_diagnostics_include_the_files_that_a_format_keeps_beside_the_verifiers_logs(tmp_path):
    run = record([result("a", 1.0)], catalogs.catalog(["a"], format="FrontierEngineering"))
    store_files(tmp_path, run.results[0].tries[1], {"metrics.json": "{}", "verifier/test-stdout.txt": ""})
    export(run, tmp_path / "out", tmp_path, diagnostics=True)
    names = sorted(file.name for file in (tmp_path / "out/a__1/verifier").iterdir())
    assert names == ["metrics.json", "reward.json", "test-stdout.txt"]
