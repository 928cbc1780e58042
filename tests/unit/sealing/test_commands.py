import base64
import functools
import http.server
import json
import shutil
import subprocess
import threading

import pytest

from hack.testbed.suites import DATA, MINIMAL, SuiteTask, index_suite, write_files, write_plain_tasks
from proctor.errors import ProctorError
from proctor.sealing import fcref
from tests.support.command_line import proctor
from tests.support.frontier_pod import files_in
from tests.support.sealing_keys import make_sealing_keys

AWKWARD = DATA / "fcref/awkward/verifier.fcref"
ADDRESS = ("--namespace", "evals", "--name", "verifier-key")


@pytest.fixture(autouse=True)
def no_password(monkeypatch):
    monkeypatch.delenv(fcref.PASSWORD_VARIABLE, raising=False)


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return make_sealing_keys(tmp_path_factory.mktemp("keys"))


@pytest.fixture
def suite(tmp_path):
    task = SuiteTask("heat", tests={"test.sh": "echo SECRET\n"}, inputs={"x.csv": "1\n"}, judge=True)
    write_plain_tasks(tmp_path / "held-out", [task])
    write_files(tmp_path / "held-out/heat", {"solution/solve.sh": "echo SECRET\n", "NOTES.md": "SECRET"})
    return tmp_path / "held-out"


def password_in(secret):
    return base64.b64decode(secret["data"]["password"]).decode()


def test_unseal_takes_the_password_from_the_environment(tmp_path, monkeypatch):
    refused = proctor("unseal", AWKWARD, "--into", tmp_path / "a/b")
    assert (refused.returncode, list(tmp_path.iterdir())) == (2, [])
    assert fcref.PASSWORD_VARIABLE in refused.stderr
    monkeypatch.setenv(fcref.PASSWORD_VARIABLE, "pässwörd-2")
    assert proctor("unseal", AWKWARD, "--into", tmp_path / "a/b").returncode == 0
    assert files_in(tmp_path / "a/b/tests") == files_in(AWKWARD.parent / "plain/tests")


def test_unseal_replaces_tests_only_when_forced(tmp_path):
    write_files(tmp_path, {"tests/mine.py": "work", "task.toml": ""})
    assert "--force" in proctor("unseal", MINIMAL, "--into", tmp_path).stderr
    assert set(files_in(tmp_path)) == {"tests/mine.py", "task.toml"}
    assert proctor("unseal", MINIMAL, "--into", tmp_path, "--force").returncode == 0
    assert set(files_in(tmp_path)) == {"tests/test.sh", "CANARY.txt", "task.toml"}


def test_seal_restores_upstreams_archive_and_replaces_another_only_when_forced(tmp_path):
    proctor("unseal", MINIMAL, "--into", tmp_path)
    (tmp_path / "tests").chmod(0o755)
    assert [proctor("seal", tmp_path).returncode for _ in range(2)] == [0, 0]
    write_files(tmp_path, {"tests/new.txt": ""})
    assert proctor("seal", tmp_path).returncode == 2
    assert (tmp_path / "verifier.fcref").read_bytes() == MINIMAL.read_bytes()
    assert proctor("seal", tmp_path, "--force").returncode == 0
    assert (tmp_path / "verifier.fcref").read_bytes() != MINIMAL.read_bytes()


@pytest.mark.parametrize(
    ("scope", "survives"),
    [("strict", set()), ("namespace-wide", {"verifier-key"}), ("cluster-wide", {"verifier-key", "evals"})],
)
def test_kubeseal_recovers_the_password_that_opens_the_suite(scope, survives, suite, keys, tmp_path):
    out = tmp_path / "out"
    sealing = proctor("seal", suite, "--out", out, "--cert", keys.certificate, *ADDRESS, "--scope", scope)
    secret = keys.unseal(out / "sealed-secret.yaml")
    assert (secret["metadata"]["namespace"], secret["metadata"]["name"]) == ("evals", "verifier-key")
    published = b"".join(files_in(out).values()) + (sealing.stdout + sealing.stderr).encode()
    assert b"SECRET" not in published
    assert password_in(secret).encode() not in published
    catalog = index_suite(out, password_in(secret))
    assert (catalog.suite, [task.needs_judge for task in catalog.tasks]) == ("held-out", [True])
    with pytest.raises(ProctorError, match="published password was tried"):
        index_suite(out)
    for word in ("verifier-key", "evals"):
        moved = tmp_path / "moved.yaml"
        moved.write_text((out / "sealed-secret.yaml").read_text().replace(f": {word}\n", ": other\n"))
        if word in survives:
            assert keys.unseal(moved)["data"] == secret["data"]
        else:
            with pytest.raises(subprocess.CalledProcessError):
                keys.unseal(moved)


def test_a_namespace_that_looks_like_false_stays_text(suite, keys, tmp_path):
    proctor("seal", suite, "--out", tmp_path / "out", "--cert", keys.certificate, "-n", "n", "--name", "1e3")
    metadata = keys.unseal(tmp_path / "out/sealed-secret.yaml")["metadata"]
    assert (metadata["namespace"], metadata["name"]) == ("n", "1e3")


def test_each_sealing_has_a_fresh_password_and_the_certificate_may_be_a_url(suite, keys, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=keys.certificate.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        for out in ("one", "two"):
            threading.Thread(target=server.handle_request, daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}/{keys.certificate.name}"
            proctor("seal", suite, "--out", tmp_path / out, "--cert", url, *ADDRESS)
    one, two = (password_in(keys.unseal(tmp_path / out / "sealed-secret.yaml")) for out in ("one", "two"))
    assert one != two


def test_a_private_suite_is_never_resealed_with_the_published_password(suite, keys, tmp_path):
    proctor("seal", suite, "--out", tmp_path / "out", "--cert", keys.certificate, *ADDRESS)
    before = files_in(tmp_path / "out")
    assert "keep the suite private" in proctor("seal", suite, "--out", tmp_path / "out", "--force").stderr
    assert files_in(tmp_path / "out") == before


def test_sealing_again_drops_a_removed_task(suite, tmp_path):
    shutil.copytree(suite / "heat", suite / "old")
    assert "anyone can unseal" in proctor("seal", suite, "--out", tmp_path / "out").stderr
    shutil.rmtree(suite / "old")
    proctor("seal", suite, "--out", tmp_path / "out", "--force")
    assert json.loads((tmp_path / "out/solve/source_registry.json").read_text())["n_tasks"] == 1
    assert not (tmp_path / "out/reference/tasks/old").exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda task: (task / "task.toml").unlink(), "task.toml is missing"),
        (lambda task: shutil.rmtree(task / "tests"), "test.sh is missing"),
        (lambda task: (task / "task.toml").write_text("[metadata]\njudge = 'maybe'"), "judge"),
        (lambda task: (task / "environment/key").symlink_to("../tests/test.sh"), "published unsealed"),
        (lambda task: (task / "instruction.md").write_text("# canary\n\n"), "has no instruction"),
        (lambda task: shutil.rmtree(task), "has no task"),
    ],
)
def test_a_faulty_suite_writes_nothing(spoil, cause, suite, tmp_path):
    spoil(suite / "heat")
    refused = proctor("seal", suite, "--out", tmp_path / "out")
    assert (refused.returncode, list(tmp_path.iterdir())) == (2, [suite])
    assert cause in refused.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cert", "tls.crt", *ADDRESS], "expired on"),
        (["--cert", "tls.key", *ADDRESS], "no PEM certificate"),
        (["--cert", "absent.pem", *ADDRESS], "cannot read"),
        (["--cert", "tls.crt"], "needs all of"),
        (["--scope", "cluster-wide"], "needs all of"),
        (["--cert", "tls.crt", "-n", "evals", "--name", "Key_1"], "no Kubernetes name"),
        (["--kubeconfig", "absent.yaml", *ADDRESS], "check --kubeconfig"),
    ],
)
def test_a_sealed_secret_that_could_not_be_opened_is_refused(options, cause, suite, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_sealing_keys(tmp_path, valid_days=-1)
    refused = proctor("seal", suite, "--out", "out", *options)
    assert (refused.returncode, (tmp_path / "out").exists()) == (2, False)
    assert cause in refused.stderr
