"""The `gateway` sidecar."""

from proctor import gateway
from proctor.api.plan import Plan
from proctor.api.report import Report


def run(plan_json: str) -> Report:
    upstream = Plan.model_validate_json(plan_json).upstream
    assert upstream
    gateway.serve(upstream)
    return Report(reason="Closed")
