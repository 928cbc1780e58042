"""A network whose only way out is a proxy that signs every site's certificate. See `make test-company`."""

import json
import select
import socket
from base64 import b64encode
from contextlib import suppress

import pytest

from hack.cluster import node, release
from hack.testbed.cluster_site import new_site
from hack.testbed.kube import eventually, key_of, resource, secret
from proctor.kube.client import PODS
from tests.support import command_line, s3, tls
from tests.support.git import GitServer, commit
from tests.support.harbor_tasks import write_task
from tests.support.model import ScriptedModel
from tests.support.serving import BackgroundServer, QuietHandler

LOGIN = "team:made-up$(password)"
AGENT = """\
import json, os, urllib.request as web
question = json.dumps({"messages": [{"role": "user", "content": "?"}]}).encode()
answer = json.load(web.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", question))
print(answer["choices"][0]["message"]["content"])
print(os.environ)
try:
    print("status", web.urlopen("https://git.corp.test/suite.git/HEAD").status)
except OSError as error:
    print("status", error)
"""


class CompanyProxy(BackgroundServer):
    """Only it knows the servers behind these names."""

    def __init__(self, servers):
        super().__init__((node.host_address(), 0), _Tunnel)
        self.servers = {
            f"{name}.corp.test": url.removeprefix("http://").split(":") for name, url in servers.items()
        }
        self.context, self.authority = tls.identity(*self.servers)


class _Tunnel(QuietHandler):
    def do_CONNECT(self):  # noqa: N802
        if self.headers["Proxy-Authorization"] != f"Basic {b64encode(LOGIN.encode()).decode()}":
            return self.send(
                407, headers={"Proxy-Authenticate": 'Basic realm="company"', "Connection": "close"}
            )
        self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        with (
            socket.create_connection(self.server.servers[self.path.removesuffix(":443")]) as server,
            self.server.context.wrap_socket(self.connection, server_side=True) as client,
            suppress(OSError),
        ):
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                (server if source is client else client).sendall(data)
        return None


@pytest.fixture
def company(tmp_path):
    """The chart is installed for it, and as usual again afterwards."""
    write_task(tmp_path / "suite/public")
    listed = 'network_mode = "allowlist"\nallowed_hosts = ["{}.corp.test"]'
    write_task(tmp_path / "suite/allowed", environment=listed.format("git"))
    write_task(tmp_path / "suite/refused", environment=listed.format("other"))
    commit(tmp_path / "suite")
    build = release.build_and_load()
    with (
        GitServer(tmp_path / "suite") as git,
        ScriptedModel(["the model"], key="made-up-key") as model,
        s3.s3_server(tmp_path) as storage,
        CompanyProxy({"git": git.url, "model": model.url, "s3": storage.url}) as proxy,
        new_site() as site,
    ):
        network = {"proxy": proxy.url.replace("//", f"//{LOGIN}@"), "caBundle": proxy.authority}
        try:
            build.install(f"--set-json=network={json.dumps(network)}")
            eventually(
                lambda: len(site.request("GET", PODS.path(release.NAMESPACE))["items"]) == 1, "two operators"
            )
            yield site, storage.new_bucket().but(endpoint="https://s3.corp.test")
        finally:
            build.install()


def test_the_source_the_storage_the_model_and_the_tasks_all_go_through_it(company, tmp_path):
    site, bucket = company
    spec = {"format": "Harbor", "source": {"git": {"url": "https://git.corp.test/suite.git"}}}
    spec |= {"storage": {"s3": bucket.to_dict()}, "images": {"default": "python:3.12-slim"}}
    site.apply(
        secret("s3", **s3.SECRET), secret("model", key="made-up-key"), resource("Benchmark", "tasks", spec)
    )
    assert site.await_indexed("tasks")["phase"] == "Ready", site.await_indexed("tasks")
    model = {"name": "m", "baseURL": "https://model.corp.test/v1", "apiKeyFrom": key_of("model", "key")}
    agent = {"command": {"argv": ["python3", "-c", AGENT]}}
    site.start_run("run", "tasks", agent=agent, model=model, pod=site.SMALL_REQUESTS)
    assert site.await_end("run", seconds=180)["final"]
    site.kubectl("wait", "evalrun/run", "--for=condition=RecordStored", "--timeout=120s")

    cluster = ("--kubeconfig", site.kubeconfig, "-n", site.namespace)
    done = command_line.proctor(*cluster, "export", "run", out := tmp_path / "out")
    assert done.returncode == 0, done.stderr
    for task, status in {"public": "200", "allowed": "200", "refused": "403"}.items():
        said = (out / f"{task}__1/agent/output.txt").read_text().splitlines()
        assert (said[0], status in said[-1]) == ("the model", True), said
    assert not [file for file in out.rglob("*") if file.is_file() and b"made-up$" in file.read_bytes()]
