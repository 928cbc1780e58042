"""A server that every agent and verifier calls when it starts, and that can keep it waiting."""

import threading
from dataclasses import dataclass

from hack.cluster import node
from hack.testbed.kube import ENDED, eventually
from proctor.api import labels
from tests.support.serving import BackgroundServer, QuietHandler


@dataclass(frozen=True)
class Start:
    """An agent or a verifier that has really begun to work."""

    run: str
    task: str
    stage: str
    job: str
    images: frozenset[str]  # of all its Pod's containers


class Gate(BackgroundServer):
    def __init__(self, site):
        super().__init__((node.host_address(), 0), _Handler)
        self._site = site
        self._starts = []
        self._holds = {}  # by run: the (task, stage) pairs that wait
        self._opened = threading.Event()

    def call(self, stage=""):
        """A line of Python. With no stage, it counts for that of the Pod's Job."""
        url = f'"{self.url}/" + socket.gethostname() + "/{stage}"'
        return f"import socket, urllib.request; urllib.request.urlopen({url}).read()\n"

    @property
    def network(self):
        """A run's, that lets its tasks through."""
        return {"allow": [{"cidr": "{}/32".format(*self.server_address), "ports": [self.server_address[1]]}]}

    def hold(self, run, places):
        self._holds[run] = set(places)

    def await_held(self, run):
        """Until every agent and verifier that is to wait has arrived."""

        def missing():
            assert self._site.status(run).get("phase") not in ENDED, self._site.results(run)
            return self._holds[run] - {(start.task, start.stage) for start in self.starts(run)}

        eventually(lambda: not missing(), lambda: f"{missing()} in {self._site.status(run)}", 400)

    def open(self):
        self._opened.set()

    def starts(self, run):
        return [start for start in list(self._starts) if start.run == run]

    def admit(self, host_name, stage):
        pod = self._site.pod_of_host(host_name)
        metadata, spec = pod["metadata"], pod["spec"]
        start = Start(
            run=metadata["labels"][labels.RUN],
            task=metadata["annotations"][labels.TASK],
            stage=stage or metadata["labels"][labels.ROLE],
            job=metadata["labels"]["job-name"],
            images=frozenset(each["image"] for each in spec["initContainers"] + spec["containers"]),
        )
        self._starts.append(start)
        if (start.task, start.stage) in self._holds.get(start.run, ()):
            self._opened.wait()


class _Handler(QuietHandler):
    def do_GET(self):  # noqa: N802
        self.server.admit(*self.path.split("/")[1:])
        self.send(200)
