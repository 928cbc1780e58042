"""Starts a task's entry point, and waits until its health check passes."""

import time

from proctor.inside import paths
from proctor.inside.accounts import Account
from proctor.inside.launch import Command, HealthCheck, Services
from proctor.inside.processes import Processes

_HEAD_START_SECONDS = 1  # about what an entry point has under Docker before the first command arrives


def start_services(services: Services, workdir: str | None, processes: Processes) -> None:
    def start(argv: list[str]) -> int:
        return processes.start(
            Command(argv, services.env, workdir=workdir), Account.read(paths.IMAGE_ACCOUNT)
        )

    def is_healthy(health: HealthCheck) -> bool:
        pid = start(health.argv)
        processes.wait(health.timeout_seconds, lambda: processes.exit_code(pid) is not None)
        passed = processes.exit_code(pid) == 0
        processes.end_group(pid)
        return passed

    if services.entrypoint:
        start(services.entrypoint)
        processes.wait(_HEAD_START_SECONDS)
    if not (health := services.health):
        return
    failures, counts_from = 0, time.monotonic() + health.start_period_seconds
    while not processes.terminated:
        starting = time.monotonic() < counts_from
        if is_healthy(health):
            return
        failures += not starting
        if failures and failures >= health.retries:
            raise TimeoutError(f"the task's health check failed {failures} time(s)")
        processes.wait(health.start_interval_seconds if starting else health.interval_seconds)
