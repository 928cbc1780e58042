"""The control-plane tier: real etcd, API server, controllers, scheduler and operator, with scripted Pods."""

import pytest

from hack.cluster.control_plane import ControlPlane
from hack.testbed.kube import Kube
from hack.testbed.kubelet import node
from hack.testbed.operator import Operator
from hack.testbed.scripted_site import ScriptedSite
from proctor.kube.client import NODES


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        Kube(plane.kubeconfig, None).create(NODES, node("cpu"))
        yield plane


@pytest.fixture(scope="session")
def operator(control_plane, tmp_path_factory):
    with Operator(control_plane.kubeconfig, tmp_path_factory.mktemp("operator")) as running:
        yield running


@pytest.fixture
def site(control_plane, operator):
    if operator.process.poll() is not None:  # a test that killed it has failed
        operator.start()
    start = operator.log.stat().st_size
    with ScriptedSite.in_new_namespace(control_plane.kubeconfig) as new:
        yield new
    log = operator.log.read_bytes()[start:].decode()
    print(log)
    assert "Traceback" not in log


@pytest.fixture
def add_nodes(control_plane):
    cluster, names = Kube(control_plane.kubeconfig, None), []

    def add(*nodes):
        for body in nodes:
            names.append(cluster.create(NODES, body)["metadata"]["name"])

    yield add
    for name in names:
        cluster.delete(NODES, name)
