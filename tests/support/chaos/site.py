"""The fault suite's own access to the API server, which outlasts the server's restart."""

import json
import time

import urllib3

from hack.testbed.kube import Kube
from hack.testbed.scripted_site import ScriptedSite


class PatientKube(Kube):
    def request(self, method, path, body=None):
        """None also for a conflict: a write that is repeated may have landed before."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        options = {"body": body and json.dumps(body), "headers": {"Content-Type": kind}, "retries": False}
        deadline = time.monotonic() + 120
        while True:
            try:
                answer = self._pool.request(method, self._host + path, **options)
                if answer.status < 500 and answer.status != 429:
                    break
            except urllib3.exceptions.HTTPError:
                pass
            assert time.monotonic() < deadline, f"the API server does not answer {method} {path}"
            time.sleep(0.2)
        assert answer.status < 300 or answer.status in (404, 409), answer.data
        return json.loads(answer.data) if answer.status < 300 else None


class PatientSite(PatientKube, ScriptedSite):
    """Not entered: the suite brings a kubelet of its own."""
