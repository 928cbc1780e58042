"""The chart, installed by Helm."""

import shutil
import subprocess

import pytest

from hack.cluster.control_plane import ControlPlane
from hack.cluster.paths import BIN, ROOT
from hack.testbed.catalogs import catalog
from hack.testbed.kube import Kube, eventually
from hack.testbed.kubelet import node
from hack.testbed.operator import Operator, render_chart
from hack.testbed.scripted_site import ScriptedSite
from proctor.kube.client import NODES, RUNS
from proctor.specs.operator_settings import OperatorSettings

CHART = ROOT / "charts/proctor"


@pytest.fixture(scope="module")
def empty_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("empty")) as plane:
        Kube(plane.kubeconfig, None).create(NODES, node("cpu"))
        yield plane


def test_crds_are_upgraded_and_outlast_an_uninstall_and_the_operator_is_restricted(empty_plane, tmp_path):
    kube = ScriptedSite.in_new_namespace(empty_plane.kubeconfig)
    kube.kubectl("label", "namespace", kube.namespace, "pod-security.kubernetes.io/warn=restricted")

    def helm(*arguments):
        options = [f"--kubeconfig={kube.kubeconfig}", f"--namespace={kube.namespace}"]
        done = subprocess.run([BIN / "helm", *arguments, *options], capture_output=True, text=True)
        assert (done.returncode, "PodSecurity" in done.stderr) == (0, False), done.stderr

    older = shutil.copytree(CHART, tmp_path / "older")
    definition = older / "templates/crds/evaluationruns.yaml"
    definition.write_text(definition.read_text().replace("recurring evaluation", "an older description"))
    helm("install", "proctor", older)
    kube.kubectl("wait", "--for=condition=Established", "crd", "--all")
    kube.run()
    subprocess.run([BIN / "helm", "package", CHART, f"--destination={tmp_path}"], check=True)
    helm("upgrade", "proctor", *tmp_path.glob("*.tgz"))
    installed = kube.kubectl("get", "crd", "--output=json").stdout
    assert ("recurring evaluation" in installed, installed.count("Prune=false,Delete=false")) == (True, 3)

    account = f"--as=system:serviceaccount:{kube.namespace}:proctor"
    for verb, kind in (
        ("get", "secrets"),
        ("list", "secrets"),
        ("create", "pods"),
        ("update", "taskresults"),
    ):
        assert kube.kubectl("auth", "can-i", verb, kind, account, check=False).stdout == "no\n"
    assert kube.kubectl("auth", "can-i", "create", "jobs", account).stdout == "yes\n"
    kube.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")

    def editor_may(verb, kind):
        return kube.kubectl("auth", "can-i", verb, kind, "--as=editor", check=False).stdout == "yes\n"

    eventually(lambda: editor_may("create", "evaluationruns"), "the roles to be aggregated")
    assert (editor_may("get", "taskresults"), editor_may("create", "taskresults")) == (True, False)
    helm("uninstall", "proctor")
    assert kube.get(RUNS, "run")
    helm("install", "renamed", CHART, "--take-ownership")
    helm("uninstall", "renamed")
    assert kube.get(RUNS, "run")


def test_an_operator_for_one_namespace_needs_no_cluster_wide_permission(empty_plane, tmp_path):
    site = ScriptedSite.in_new_namespace(empty_plane.kubeconfig)
    options = [f"--set=watchNamespace={site.namespace}", "--set=rbac.readNodes=false,rbac.userRoles=false"]
    options += ["--set=monitoring.authorize=false"]
    assert not [item for item in render_chart(*options) if item["kind"].startswith("ClusterRole")]
    with Operator(empty_plane.kubeconfig, tmp_path, *options), site:
        site.add_benchmark(catalog(1))
        site.run()
        assert site.await_end("run")["final"]


@pytest.mark.parametrize("values", sorted(CHART.glob("values*.yaml")), ids=lambda path: path.name)
def test_each_values_file_gives_settings_that_the_operator_reads(values):
    [deployment] = [item for item in render_chart(f"--values={values}") if item["kind"] == "Deployment"]
    text = deployment["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"]
    assert OperatorSettings.model_validate_json(text).gpu.product_label in values.read_text()


def test_a_second_release_shares_no_object_with_the_first():
    def names(*options):
        return {
            (item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"])
            for item in render_chart(*options)
        }

    second = ["--namespace=team", "--set=watchNamespace=team,crds.install=false,rbac.userRoles=false"]
    assert not names() & names(*second)


def test_a_misspelt_value_is_refused():
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        render_chart("--set=gpu.resourceNme=amd.com/gpu")
    assert "resourceNme" in refusal.value.stderr
