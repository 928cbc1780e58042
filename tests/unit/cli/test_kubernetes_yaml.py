"""Our reading and writing of YAML, beside the real kubectl's."""

import json

import yaml

from hack.cluster.shell import run
from proctor.cli.kubernetes_yaml import dump, read_objects

WORDS = """y n Y N yes No ON off yEs tRue True ~ null Null nULL 1e-3 1e6 1E+3 1.e2 .5 -.5 5. 008 010 0o17
0x1F 0b11 1_000 0 -0 +7 09.5 1_0.5 12:30 1:2:3.5 2026-01-05 2026-01-05T10:00:00Z 1e 0x 1.2.3
500m 4Gi e5 _1 = task_008""".split()  # noqa: SIM905
HEAD = "apiVersion: proctor.dev/v1alpha1\nkind: Benchmark\nmetadata: {name: x}\n"


def as_kubectl_reads(text):
    arguments = ["patch", "--local", "--filename=-", "--type=merge", "--patch={}", "--output=json"]
    return json.loads(run("kubectl", *arguments, stdin=text))["spec"]


def typed(values):
    return [(value, isinstance(value, bool)) for value in values]


def test_unquoted_values_mean_what_they_mean_to_kubectl(tmp_path):
    text = HEAD + "spec:\n" + "".join(f"  - {word}\n" for word in WORDS)
    (tmp_path / "in.yaml").write_text(text)
    assert typed(read_objects(tmp_path / "in.yaml")[0]["spec"]) == typed(as_kubectl_reads(text))


def test_text_that_we_write_stays_text_for_kubectl_and_for_pyyaml():
    text = HEAD + dump({"spec": WORDS})
    assert as_kubectl_reads(text) == yaml.safe_load(text)["spec"] == WORDS
