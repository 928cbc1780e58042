"""What a task may ask for that no Pod of Proctor's gives. Such a task is named, and never run wrongly."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from proctor.benchmarks.task_folder.config import TaskConfig

_COMPOSE_FILES = ("docker-compose.yaml", "docker-compose.yml")


def unsupported(task: Path, config: TaskConfig) -> Iterator[str]:
    environments = [config.environment, *filter(None, [config.verifier.environment])]
    folders = ["environment", *(["tests"] if config.verifier.isolation == "Separate" else [])]
    if config.steps:
        yield "several steps"
    if any((task / folder / name).exists() for folder in folders for name in _COMPOSE_FILES):
        yield "Docker Compose"
    if any(environment.os.lower() != "linux" for environment in environments):
        yield "Windows"
    if any(environment.tpu for environment in environments):
        yield "a TPU"
    if config.verifier.collect:
        yield "collect hooks"
    for artifact in config.artifacts:
        parts = PurePosixPath(artifact.source.lstrip("/")).parts
        if artifact.service not in (None, "main"):
            yield f"an artifact of the service {artifact.service}"
        elif ".." in parts or parts[:2] in ((), ("logs",), ("logs", "verifier")):
            yield f"the artifact {artifact.source}"
