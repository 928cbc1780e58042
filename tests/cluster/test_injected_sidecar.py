"""A webhook that adds a container which never ends, as a classic service mesh does."""

import base64
import json

from hack.cluster import node, stand_ins
from hack.testbed.kube import eventually, story
from hack.testbed.suites import SuiteTask
from proctor.kube.client import JOBS
from tests.support import tls
from tests.support.serving import BackgroundServer, QuietHandler

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
MESH = {
    "name": "mesh",
    "image": stand_ins.BUSYBOX,
    "command": ["sh", "-c", "trap exit TERM; sleep 9999 & wait"],
}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Injector(QuietHandler):
    def do_POST(self):  # noqa: N802
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        self.server.roles.add(request["object"]["metadata"]["labels"]["proctor.dev/role"])
        patch = encoded(json.dumps([{"op": "add", "path": "/spec/containers/0", "value": MESH}]))
        review["response"] = {
            "uid": request["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": patch,
        }
        self.send(200, json.dumps(review).encode(), {"Content-Type": "application/json"})


def test_every_job_ends_all_the_same(site):
    server = BackgroundServer((node.host_address(), 0), Injector)
    server.roles, authority = set(), tls.secure(server, node.host_address())
    webhook = {
        "name": "mesh.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        ],
        "clientConfig": {"url": server.url.replace("http:", "https:"), "caBundle": encoded(authority)},
    }
    with server:
        site.request("POST", WEBHOOKS, {"metadata": {"name": site.namespace}, "webhooks": [webhook]})
        try:
            site.apply_suite("suite", [SuiteTask("answer")])
            agent = {"command": {"argv": ["sh", "-c", "echo 42 > /app/output/answer.txt"]}}
            site.start_run("run", "suite", agent=agent)
            site.kubectl("wait", "evalrun/run", "--for=condition=RecordStored", "--timeout=300s")
        finally:
            site.request("DELETE", f"{WEBHOOKS}/{site.namespace}")
    assert server.roles == {"index", "proxy", "solve", "verify", "record"}
    assert site.status("run")["metrics"]["score"] == 100
    assert story(site.results("run")["answer"]) == [("solve", "AgentFinished"), ("verify", "Graded")]
    eventually(lambda: not site.items(JOBS), "a Job stays")
