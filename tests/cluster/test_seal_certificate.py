"""`proctor seal` gets its certificate through the real API server's service proxy."""

import json
import uuid

import pytest

from hack.cluster.paths import ROOT
from hack.cluster.shell import run, wait_for
from hack.testbed.suites import SuiteTask, write_plain_tasks
from tests.support.command_line import proctor
from tests.support.sealing_keys import make_sealing_keys

SERVE = 'mkdir -p /tmp/v1 && echo "$PEM" > /tmp/v1/cert.pem && exec python3 -m http.server -d /tmp 8080'


@pytest.fixture
def controller(tmp_path):
    """The namespace of a Service that offers a certificate as the controller does, and the keys."""
    namespace, keys = f"seal-{uuid.uuid4().hex[:8]}", make_sealing_keys(tmp_path)
    container = {"name": "main", "image": "python:3.12-slim", "command": ["sh", "-c", SERVE]}
    container["env"] = [{"name": "PEM", "value": keys.certificate.read_text()}]
    container["readinessProbe"] = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
    common = {"apiVersion": "v1", "metadata": {"name": "sealed-secrets", "labels": {"app": "controller"}}}
    pod = {"containers": [container], "terminationGracePeriodSeconds": 0}
    service = {"selector": {"app": "controller"}, "ports": [{"name": "http", "port": 8080}]}
    kubectl = ["kubectl", f"--namespace={namespace}"]
    run("kubectl", "create", "namespace", namespace)
    try:
        run(*kubectl, "wait", "--for=create", "serviceaccount/default")
        for kind, spec in (("Pod", pod), ("Service", service)):
            run(*kubectl, "create", "--filename=-", stdin=json.dumps(common | {"kind": kind, "spec": spec}))
        ready = "--output=jsonpath={.items[*].endpoints[*].conditions.ready}"
        wait_for("the certificate's server", lambda: "true" in run(*kubectl, "get", "endpointslices", ready))
        yield namespace, keys
    finally:
        run("kubectl", "delete", "namespace", namespace, "--wait=false")


def test_the_certificate_is_fetched_from_the_controller(controller, tmp_path):
    namespace, keys = controller
    write_plain_tasks(tmp_path / "suite", [SuiteTask("a")])
    command = ["seal", tmp_path / "suite", "--out", tmp_path / "out", "--namespace=evals", "--name=key"]
    command += ["--kubeconfig", ROOT / ".local/kubeconfig", "--controller-namespace", namespace]
    assert "--controller-name (sealed-secrets in its Helm chart)" in proctor(*command).stderr
    assert proctor(*command, "--controller-name=sealed-secrets").stderr == ""
    assert list(keys.unseal(tmp_path / "out/sealed-secret.yaml")["data"]) == ["password"]
