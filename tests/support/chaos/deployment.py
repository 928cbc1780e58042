"""Operator processes, kept running as a Deployment would, with the credentials that a Pod has."""

import json
import os
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager

from hack.testbed.operator import Operator
from proctor.specs.operator_settings import SETTINGS_VARIABLE
from tests.support.chaos.site import PatientKube

# The in-cluster way of logging in, with its two files somewhere that needs no root.
_PROGRAM = """
import runpy, sys
from kubernetes.aio.config import incluster_config as files
files.SERVICE_TOKEN_FILENAME, files.SERVICE_CERT_FILENAME = sys.argv[1:]
runpy.run_module("proctor.controller", run_name="__main__")
"""


class Deployment:
    def __init__(self, plane, proxy, folder):
        installed = Operator(plane.kubeconfig, folder)
        namespace, self._account = installed.account
        self.log, self.token_file = installed.log, folder / "token"
        self.processes = []
        self.own_exits = 0
        self._home = PatientKube(plane.kubeconfig, namespace)
        self._command = [sys.executable, "-c", _PROGRAM, self.token_file, plane.credentials.authority]
        self._environment = {name: value for name, value in os.environ.items() if name != "KUBECONFIG"} | {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(proxy.port),
            SETTINGS_VARIABLE: json.dumps(installed.settings | {"port": 0}),
        }
        self._replicas = 1
        self._lock = threading.RLock()
        self._token_anchor = None
        self.rotate_token()

    def keep_up(self):
        with self._lock:
            alive = [process for process in self.processes if process.poll() is None]
            self.own_exits += len(self.processes) - len(alive)
            self.processes = alive
            while len(self.processes) < self._replicas:
                with self.log.open("a") as log:
                    self.processes.append(
                        subprocess.Popen(self._command, env=self._environment, stdout=log, stderr=log)
                    )

    def kill(self, spare=0):
        """The oldest go first."""
        with self._lock:
            while len(self.processes) > spare:
                process = self.processes.pop(0)
                process.kill()
                process.wait()

    def scale(self, replicas):
        with self._lock:
            self._replicas = replicas
            self.kill(spare=replicas)

    @contextmanager
    def scaled(self, replicas):
        self.scale(replicas)
        yield
        self.scale(1)

    def rotate_token(self):
        """Each token is bound to a Secret of its own. Deleting that makes the API server refuse it."""
        home, old = f"/api/v1/namespaces/{self._home.namespace}", self._token_anchor
        self._token_anchor = name = f"anchor-{uuid.uuid4().hex[:8]}"
        self._home.request("POST", f"{home}/secrets", {"metadata": {"name": name}})
        spec = {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": name}}
        issued = self._home.request("POST", f"{home}/serviceaccounts/{self._account}/token", {"spec": spec})
        fresh = self.token_file.with_suffix(".new")
        fresh.write_text(issued["status"]["token"])
        fresh.replace(self.token_file)
        if old:
            self._home.request("DELETE", f"{home}/secrets/{old}")
