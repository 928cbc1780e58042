"""The `gateway` sidecar."""

from proctor import gateway
from proctor.api.plan import Plan
from proctor.api.report import Report
from proctor.reasons import Reason


def run(plan_json: str) -> Report:
    plan = Plan.model_validate_json(plan_json)
    if plan.grading:
        gateway.serve_in_turn(plan.upstream, plan.grading.upstream)
    else:
        assert plan.upstream
        gateway.serve(plan.upstream)
    return Report(reason=Reason.STEP_DONE)
