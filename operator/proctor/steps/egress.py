"""The `egress` sidecar."""

import asyncio
import signal
from contextlib import suppress

from proctor.api.egress import PROXY_PORT
from proctor.api.plan import Plan
from proctor.api.report import Report
from proctor.api.service import Compose
from proctor.egress.forwarder import Forwarder
from proctor.egress.record import Recorder
from proctor.inside import paths, presence
from proctor.reasons import Reason
from proctor.steps import phases
from proctor.storage.untrusted import LimitError, read_file


def run(plan_json: str) -> Report:
    asyncio.run(_serve(Plan.model_validate_json(plan_json)))
    return Report(reason=Reason.STEP_DONE)


async def _serve(plan: Plan) -> None:
    assert plan.egress
    recorder = Recorder(paths.EGRESS_RECORD, plan.answers, phases.current(plan))
    forwarder = Forwarder(
        plan, (plan.egress.proxy, PROXY_PORT), recorder, lambda: phases.current(plan), _own_hosts
    )
    stopped, upkeep = asyncio.Event(), asyncio.create_task(forwarder.keep_up())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    await asyncio.start_server(forwarder.serve, *paths.EGRESS_ADDRESS, backlog=1024)
    # One that has just restarted may have missed SIGTERM.
    while not (stopped.is_set() or upkeep.done() or (paths.DONE.exists() and not presence.is_supervised())):
        with suppress(TimeoutError):
            await asyncio.wait_for(stopped.wait(), presence.END_SECONDS)
    if upkeep.done():
        upkeep.result()


def _own_hosts() -> dict[str, str]:
    """The task's /etc/hosts, which has its services and whatever it has added itself."""
    text = b""
    with suppress(LimitError):
        text = read_file(paths.ETC, f"{Compose().main.container}.hosts", 1 << 16) or b""
    rows = (
        line.partition("#")[0].lower().split()
        for line in reversed(text.decode(errors="replace").splitlines())
    )
    return {name: row[0] for row in rows for name in row[1:]}
