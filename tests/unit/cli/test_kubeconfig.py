"""A kubeconfig means to Proctor what it means to kubectl."""

import asyncio
import functools
import http.server
import json
import os
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
from kubernetes.aio.config import incluster_config

from hack.cluster.paths import BIN
from proctor.cli.cluster import kubeconfig
from proctor.cli.cluster.connection import StreamingClient
from proctor.errors import UserError
from tests.support.command_line import proctor

PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "interactiveMode": "Never"}


def write(file, name, user=None, server=None, **more):
    file.parent.mkdir(exist_ok=True)
    config = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
        "clusters": [{"name": name, "cluster": {"server": server or f"https://{name}.example"}}],
        "users": [{"name": name, "user": user or {"token": name}}],
    }
    file.write_text(json.dumps(config | more))
    return file


def with_plugin(folder, script, **settings):
    (folder / "plugin").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "plugin").chmod(0o755)
    return write(folder / "config", "a", {"exec": PLUGIN | settings})


def load(file=None, context=None):
    return asyncio.run(kubeconfig.load(file, context))


@pytest.mark.parametrize("names", ["a b", "b a", "empty unset absent b a"])
def test_several_files_give_the_cluster_that_kubectl_takes(tmp_path, monkeypatch, names):
    write(tmp_path / "a", "a")
    write(tmp_path / "b", "b")
    write(tmp_path / "unset", "unset", **{"current-context": ""})
    (tmp_path / "empty").touch()
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["", *(str(tmp_path / name) for name in names.split())]))
    view = json.loads(subprocess.check_output([BIN / "kubectl", "config", "view", "--minify", "-o=json"]))
    configuration, namespace = load()
    assert configuration.host == view["clusters"][0]["cluster"]["server"]
    assert namespace == view["contexts"][0]["context"]["namespace"]
    assert load(context="a")[1] == "a"


def test_a_users_files_are_found_from_the_file_that_has_the_user(tmp_path, monkeypatch):
    files = {"tokenFile": "token", "client-certificate": "pem", "client-key": "pem"}
    first, second = write(tmp_path / "one/config", "a", users=[]), write(tmp_path / "two/config", "a", files)
    (tmp_path / "two/token").write_text("made-up\n")
    (tmp_path / "two/pem").touch()
    monkeypatch.setenv("KUBECONFIG", f"{first}{os.pathsep}{second}")
    configuration, _ = load()
    assert configuration.api_key["BearerToken"] == "Bearer made-up"
    assert configuration.cert_file == str(tmp_path / "two/pem")


def test_a_pod_with_no_kubeconfig_uses_its_service_account(tmp_path, monkeypatch):
    (tmp_path / "mounted").write_text("evals")
    monkeypatch.setattr(kubeconfig, "_POD_NAMESPACE", tmp_path / "mounted")
    for name in ("SERVICE_TOKEN_FILENAME", "SERVICE_CERT_FILENAME"):
        monkeypatch.setattr(incluster_config, name, str(tmp_path / "mounted"))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "api.example")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    configuration, namespace = load()
    assert (configuration.host, namespace) == ("https://api.example:443", "evals")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    with pytest.raises(UserError, match="host/port is not set"):
        load()


def test_a_plugin_beside_the_file_gives_a_token_and_its_prompt_is_seen(tmp_path, capfd):
    script = """echo "enter the code $1" >&2; printf '{"status": {"token": "%s"}}' "$WHO" """
    file = with_plugin(tmp_path, script, args=["ABCD"], env=[{"name": "WHO", "value": "me"}])
    assert load(file)[0].api_key["BearerToken"] == "Bearer me"
    assert capfd.readouterr().err == "enter the code ABCD\n"


def test_a_plugin_may_give_a_certificate(tmp_path):
    answer = {"status": {"clientCertificateData": "certificate", "clientKeyData": "key"}}
    configuration, _ = load(with_plugin(tmp_path, f"echo '{json.dumps(answer)}'"))
    files = (configuration.cert_file, configuration.key_file)
    assert ([Path(file).read_text() for file in files], configuration.api_key) == (["certificate", "key"], {})


@pytest.mark.parametrize(
    ("script", "settings", "words"),
    [
        ("exit 1", {}, "gave no credentials; log in again"),
        ("echo Welcome", {}, "gave no credentials"),
        ("", {"command": "./absent", "installHint": "Install the SDK."}, "cannot be run.*Install the SDK"),
    ],
)
def test_a_plugin_that_fails_is_named_and_nothing_goes_on_without_it(tmp_path, script, settings, words):
    with pytest.raises(UserError, match=words):
        load(with_plugin(tmp_path, script, **settings))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"current-context": ""}, "sets no current-context"),
        ({"clusters": None}, "has no cluster a"),
        ({"clusters": [{"name": "a", "cluster": {}}]}, "has no server"),
        ({"user": {"token": "made-up", "as": "somebody"}}, "impersonates"),
        ({"user": {"client-key-data": "not base64"}}, "cannot be used"),
        ({"users": ["a"]}, "cannot be used"),
    ],
)
def test_a_kubeconfig_that_cannot_be_followed_is_refused_in_words(tmp_path, changes, words):
    with pytest.raises(UserError, match=words):
        load(write(tmp_path / "config", "a", **changes))


def test_certificates_are_checked_as_kubectl_does_where_python_is_stricter(tmp_path, monkeypatch):
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)
    StreamingClient(load(write(tmp_path / "config", "a"))[0])
    assert not strict.verify_flags & ssl.VERIFY_X509_STRICT
    assert (strict.verify_mode, strict.check_hostname) == (ssl.CERT_REQUIRED, True)


def test_a_web_page_in_place_of_a_cluster_is_named(tmp_path):
    page = tmp_path / "apis/proctor.dev/v1alpha1"
    page.parent.mkdir(parents=True)
    page.write_text("<h1>Log in</h1>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        file = write(tmp_path / "config", "a", server=f"http://127.0.0.1:{server.server_port}")
        assert "does not answer as Kubernetes does" in proctor("doctor", "--kubeconfig", file).stderr
