"""What a large run costs the operator's own process, beside a small one."""

from hack.bench.process import cpu_seconds, peak_mib
from hack.bench.scripted import scripted_contest
from proctor.api.base import Json


def scale() -> Json:
    small, large = cost(1000), cost(10_000)
    return {
        "cpu_growth": large["cpu_ms_per_task"] / small["cpu_ms_per_task"],
        **{key: large[key] for key in ("peak_mib", "status_kib", "writes_per_task")},
        "runs": [small, large],
    }


def cost(tasks: int) -> Json:
    """The operator's start-up is left out: it would flatter the larger run."""
    with scripted_contest(tasks) as (contest, operator):
        run, pid = contest.suspended_run(), operator.pid
        cpu, writes = cpu_seconds(pid), operator.writes()
        lap = contest.operator_lap(run)
        return {
            "tasks": tasks,
            "seconds": lap.seconds,
            "cpu_ms_per_task": 1000 * (cpu_seconds(pid) - cpu) / tasks,
            "peak_mib": peak_mib(pid),
            "status_kib": lap.status_bytes / 1024,
            "writes_per_task": (operator.writes() - writes) / tasks,
        }
