"""The probe Job of a held run: it ends once the storage and the endpoint both work again."""

import time

from proctor.api.plan import ProbePlan
from proctor.api.report import Report
from proctor.errors import ProctorError
from proctor.gateway.health import await_recovery
from proctor.reasons import Reason
from proctor.storage.store import Store


def run(plan_json: str) -> Report:
    plan = ProbePlan.model_validate_json(plan_json)
    while not _can_store(plan):
        time.sleep(10)
    if plan.upstream:
        await_recovery(plan.upstream)
    return Report(reason=Reason.STEP_DONE)


def _can_store(plan: ProbePlan) -> bool:
    try:
        with Store.in_pod(plan.storage).open(f"{plan.folder}/probe.txt", "wb") as stream:
            stream.write(b"Proctor wrote this to see whether the storage works.\n")
    except (OSError, ProctorError) as error:
        print(f"the storage does not work: {error}", flush=True)
        return False
    return True
