"""An operator that starts at a bad moment."""

from contextlib import ExitStack

from hack.testbed.kube import eventually
from tests.support.chaos.deployment import Deployment
from tests.support.chaos.proxy import Proxy


def test_the_operator_exits_if_its_resources_are_not_served_yet(control_plane, tmp_path):
    with Proxy(control_plane, seed=0) as proxy, ExitStack() as stack:
        proxy.refusal = (404, 1, "/apis/proctor.dev/")  # as from an API server that has just started
        operator = Deployment(control_plane, proxy, tmp_path)
        stack.callback(operator.kill)
        operator.keep_up()
        eventually(lambda: operator.processes[0].poll() is not None, operator.log.read_text, 60)
    assert "does not serve Proctor's CRDs yet" in operator.log.read_text()
