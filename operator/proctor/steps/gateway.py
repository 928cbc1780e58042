"""The `gateway` sidecar."""

from proctor.api.plan import Plan
from proctor.api.report import Report
from proctor.gateway.server import serve
from proctor.reasons import Reason


def run(plan_json: str) -> Report:
    serve([phase.upstream for phase in Plan.model_validate_json(plan_json).phases])
    return Report(reason=Reason.STEP_DONE)
