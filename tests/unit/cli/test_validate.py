import json
from pathlib import Path

import pytest
import yaml

from hack.cluster.paths import ROOT
from proctor.api.base import OFFLINE_CHECKS
from proctor.api.structural import structural_schema
from proctor.cli.manifests import MANIFESTS
from tests.support.command_line import proctor
from tests.support.manifests import MISTAKES, RUN

EXAMPLES = Path(__file__).parents[3] / "examples"


def validate(tmp_path, content):
    (tmp_path / "in.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return proctor("validate", tmp_path / "in.yaml")


def rules_in(schema):
    if isinstance(schema, dict):
        yield from (rule["rule"] for rule in schema.get("x-kubernetes-validations", ()))
        for part in schema.values():
            yield from rules_in(part)


def test_the_examples_are_valid(tmp_path):
    done = proctor("validate", *EXAMPLES.glob("*/*.yaml"))
    assert done.returncode == 0, done.stdout
    assert "EvaluationRun mini-science: valid" in done.stdout
    nightly = next(yaml.safe_load_all((EXAMPLES / "nightly/cronjob.yaml").read_bytes()))
    assert validate(tmp_path, nightly["data"]["run.yaml"]).returncode == 0


@pytest.mark.parametrize(("manifest", "complaint"), MISTAKES, ids=[complaint for _, complaint in MISTAKES])
def test_a_mistake_is_named_once_with_its_field(tmp_path, manifest, complaint):
    done = validate(tmp_path, json.dumps(manifest))
    assert done.returncode == 1
    (line,) = done.stdout.splitlines()
    assert complaint in line


def test_what_only_the_operator_would_refuse_is_named_too(tmp_path):
    model = {"name": "m", "baseURL": "https://models.example/v1\u00a0"}
    done = validate(tmp_path, json.dumps(RUN | {"spec": RUN["spec"] | {"model": model}}))
    assert (done.returncode, "spec.model.baseURL" in done.stdout, r"v1\xa0" in done.stdout) == (1, True, True)
    assert "spec.model.baseURL" in proctor("tasks", "-f", tmp_path / "in.yaml").stderr


def test_every_rule_that_applies_at_creation_has_an_offline_check():
    rules = {
        rule for spec in MANIFESTS.values() for rule in rules_in(structural_schema(spec, defaults=False))
    }
    assert {rule for rule in rules if "oldSelf" not in rule} == rules & OFFLINE_CHECKS.keys()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(tmp_path, encoding):
    text = f"---\n{yaml.safe_dump(RUN)}  series: 2026-01-05\n  model:\n---\n".replace("\n", "\r\n")
    assert validate(tmp_path, text.encode(encoding)).returncode == 0


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "is empty"),
        ("a: 1\nb: [\n", "line 3"),
        ("spec:\n  attempts: 1\n  attempts: 2\n", "line 3: attempts is set twice"),
        ("just words", "not a Kubernetes object"),
        (b"kind: \xff", "not YAML in UTF-8"),
        ("[" * 5000, "nested too deeply"),
        ("&a [*a]", "aliases"),
        ("#" * (4 << 20), "larger than 3 MiB"),
        ('{"kind": "Benchmark", "\\u001b[2J": 1}', r"\x1b[2J: unknown field"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_manifest_is_refused_in_words(tmp_path, content, complaint):
    done = validate(tmp_path, content)
    assert (done.returncode, complaint in done.stdout) == (1, True), done.stdout


def test_a_study_is_checked_run_by_run_and_a_copied_name_is_found(tmp_path):
    text = (ROOT / "examples/study/study.yaml").read_text()
    (file := tmp_path / "study.yaml").write_text(text)
    assert proctor("validate", file).stdout.count(": valid") == 2
    file.write_text(text.replace("study-oracle", "study-untouched"))
    assert "another object in this file has it too" in proctor("validate", file).stdout


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("series: y", "spec.series: must be text, not True; put it in quotes"),
        ("series: 1e-3", "spec.series: must be text, not 0.001"),
        ("tasks: {ids: [008]}", "spec.tasks.ids[0]: must be text, not 8"),
        ("tasks: {ids: [12:30]}\n  budget: {tokensPerTask: 1e6}", ": valid"),
        ("model: {name: m, baseURL: 'http://m', parameters: {top_p: 1}}", "does not reach a program"),
    ],
)
def test_the_verdict_is_the_clusters(tmp_path, lines, complaint):
    run = RUN | {"spec": {"benchmarkRef": {"name": "b"}, "agent": {"command": {"argv": ["true"]}}}}
    done = validate(tmp_path, f"{yaml.safe_dump(run)}  {lines}\n")
    assert (done.returncode, complaint in done.stdout) == (complaint != ": valid", True), done.stdout
