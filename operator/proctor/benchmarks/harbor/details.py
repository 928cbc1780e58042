"""What the index notes in the catalog for this format's other modules."""

import math

from proctor.api.base import Json, Model
from proctor.benchmarks.task_folder.config import ArtifactTable, HealthTable
from proctor.inside.launch import HealthCheck, Services

SUBMISSION = "/logs/artifacts"  # Harbor always collects it
DECLARED = ".declared"  # within the submission: the task's own artifacts, by their paths

_IDLE = ["sh", "-c", "sleep infinity"]  # the command that Harbor gives every container
_IN_SHELL = 'if command -v bash >/dev/null; then exec bash -c "$0"; else exec sh -c "$0"; fi'


class ContainerConfig(Model):
    workdir: str | None = None
    image_env: dict[str, str] = {}  # the Dockerfile's, for a stand-in image
    env: dict[str, str] = {}  # with its templates unfilled, as in every env table here
    entrypoint: list[str] = []
    health: HealthTable | None = None

    def services(self, env: dict[str, str]) -> Services:
        entrypoint = [*self.entrypoint, *_IDLE] if self.entrypoint else []
        if not (table := self.health):
            return Services(entrypoint, env)
        health = HealthCheck(
            argv=["/bin/sh", "-c", _IN_SHELL, table.command],
            interval_seconds=table.interval_sec,
            timeout_seconds=table.timeout_sec,
            start_period_seconds=table.start_period_sec,
            start_interval_seconds=table.start_interval_sec,
            retries=table.retries,
        )
        return Services(entrypoint, env, health)

    @property
    def health_seconds(self) -> int:
        """The most that the health check takes."""
        if not (table := self.health):
            return 0
        one_try = table.timeout_sec + max(table.interval_sec, table.start_interval_sec)
        return math.ceil(table.start_period_sec + (table.retries + 1) * one_try)


class HarborDetails(Model):
    container: ContainerConfig = ContainerConfig()
    verifier_container: ContainerConfig | None = None  # for a verifier that has a container of its own
    agent_user: str | None = None
    verifier_user: str | None = None
    verifier_env: dict[str, str] = {}
    solution_env: dict[str, str] = {}
    artifacts: list[ArtifactTable] = []  # with absolute sources
    agent_options: Json = {}
    sealed: bool = False
    own_verifier_image: bool = False  # it does not get the agent's inputs
