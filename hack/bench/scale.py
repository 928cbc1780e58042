"""What a large run costs the operator's own process, beside a small one."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from hack.bench.contest import Contest
from hack.bench.head_start import write_results
from hack.bench.process import cpu_seconds, peak_mib
from hack.bench.scripted import scripted_contest
from proctor.api.base import Json
from proctor.controller.observed.resources import Run
from tests.support.operator import Operator

SMALL, LARGE = 1000, 10_000


def scale() -> Json:
    return _compare(cost(SMALL), cost(LARGE))


def scale_tail() -> Json:
    """A fifth of the work. It cannot show a slow leak, so its figures have names of their own."""
    together = Barrier(2, timeout=3600)  # side by side, both meet the same noise
    with ThreadPoolExecutor(2) as pool:
        small, large = pool.map(lambda tasks: cost(tasks, tasks - SMALL, together), (SMALL, LARGE))
    return {f"tail_{key}": value for key, value in _compare(small, large).items()}


def _compare(small: Json, large: Json) -> Json:
    return {
        "cpu_growth": large["cpu_ms_per_task"] / small["cpu_ms_per_task"],
        **{key: large[key] for key in ("peak_mib", "status_kib", "writes_per_task")},
        "runs": [small, large],
    }


def cost(tasks: int, head_start: int = 0, start: Barrier | None = None) -> Json:
    """The operator's start-up is left out: it would flatter the larger run."""
    with scripted_contest(tasks) as (contest, operator):
        run = contest.suspended_run()
        restart = _resume(contest, operator, run, head_start) if head_start else {}
        if start:
            start.wait()
        pid, worked = operator.pid, tasks - head_start
        cpu, writes = cpu_seconds(pid), operator.writes()
        lap = contest.operator_lap(run)
        return restart | {
            "tasks": tasks,
            "seconds": lap.seconds,
            "cpu_ms_per_task": 1000 * (cpu_seconds(pid) - cpu) / worked,
            "peak_mib": peak_mib(pid),
            "status_kib": lap.status_bytes / 1024,
            "writes_per_task": (operator.writes() - writes) / worked,
        }


def _resume(contest: Contest, operator: Operator, run: Run, results: int) -> Json:
    """Restarts the operator on a run that has this many results."""
    operator.kill()
    write_results(contest.site, run, contest.catalog.tasks[:results])
    started = time.monotonic()
    operator.start()
    contest.site.await_status(run.owner.name, lambda status: status["tasks"].get("scored") == results)
    return {
        "restart_seconds": time.monotonic() - started,
        "restart_cpu_seconds": cpu_seconds(operator.pid),
    }
