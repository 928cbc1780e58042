"""The Argo CD health checks, in the Lua version that Argo CD embeds."""

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from hack.cluster.paths import ROOT

CHECKS = yaml.safe_load((ROOT / "examples/argocd/argocd-cm.yaml").read_text())["data"]


def health(kind, generation=1, **status):
    lua = LuaRuntime()
    described = {"observedGeneration": 1, "conditions": [{"reason": "Why", "message": "because"}]}
    body = {"metadata": {"generation": generation}} | ({"status": described | status} if status else {})
    lua.globals().obj = lua.table_from(body, recursive=True)
    return dict(lua.execute(CHECKS[f"resource.customizations.health.proctor.dev_{kind}"]))


@pytest.mark.parametrize(
    ("kind", "phase", "expected"),
    [
        ("Benchmark", "Indexing", "Progressing"),
        ("Benchmark", "Ready", "Healthy"),
        ("Benchmark", "Failed", "Degraded"),
        ("EvaluationRun", "Running", "Progressing"),
        ("EvaluationRun", "Suspended", "Suspended"),
        ("EvaluationRun", "Succeeded", "Healthy"),
        ("EvaluationRun", "Cancelled", "Degraded"),
    ],
)
def test_each_phase_has_its_health_and_the_cause(kind, phase, expected):
    assert health(kind, phase=phase) == {"status": expected, "message": "Why: because"}


def test_a_stale_status_is_progressing_unless_the_run_has_ended():
    assert health("Benchmark")["status"] == health("Benchmark", 2, phase="Ready")["status"] == "Progressing"
    assert health("EvaluationRun", 2, phase="Succeeded", completionTime="2026-01-01")["status"] == "Healthy"
