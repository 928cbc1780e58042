"""A program that fails for want of a CPU. Here it is crowded out by a process that shares its one core."""

import os
import subprocess
import sys

import pytest

from hack.testbed.checkouts import write_task

CORE = min(os.sched_getaffinity(0))
SPINS = f"""\
import os, time
os.sched_setaffinity(0, [{CORE}])
os.nice(10)
end = time.monotonic() + 4.5
while time.monotonic() < end:
    pass
"""
SLEEPS = "import time\ntime.sleep(4.5)\n"


@pytest.fixture(autouse=True)
def neighbour(bench):
    write_task(bench.checkout, proctor="timeoutSeconds: 20")
    script = f"import os\nos.sched_setaffinity(0, [{CORE}])\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        yield
        process.kill()


@pytest.mark.parametrize(
    ("program", "reason"),
    [(f"{SPINS}SCORE = -1e18", "CpuStarved"), (f"{SPINS}SCORE = 3", None), (f"{SLEEPS}SCORE = -1e18", None)],
    ids=["fails", "succeeds all the same", "fails by its own doing"],
)
def test_a_verdict_is_disturbed_only_if_it_failed_and_had_to_wait(bench, program, reason):
    report, _ = bench.verify(program)
    assert (report.disturbance and report.disturbance.reason) == reason
    assert ("cpuWaitSeconds" in report.details) == program.startswith(SPINS)


def test_the_search_is_told_of_the_wait(bench):
    assert bench.evaluate(f"{SPINS}SCORE = -1e18")["metrics"]["cpu_wait_s"] > 1
