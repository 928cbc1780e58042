"""What a task's Pods have to know about its containers, drawn from task.toml and its Dockerfiles."""

import posixpath
from pathlib import Path

from proctor.benchmarks.harbor.details import ContainerConfig, HarborDetails
from proctor.benchmarks.harbor.verifiers import Tests
from proctor.benchmarks.task_folder import dockerfile
from proctor.benchmarks.task_folder.config import EnvironmentTable, TaskConfig
from proctor.benchmarks.task_folder.environment import Environment
from proctor.benchmarks.task_folder.files import read_text


def details_of(
    folder: Path, config: TaskConfig, environment: Environment, tests: Tests, shared: bool
) -> HarborDetails:
    table = config.environment
    container = _container(table, folder / "environment", environment)
    apart = None
    if tests.image:
        apart = _container(config.verifier.environment or table, folder / "tests", Environment())
    elif config.verifier.environment and not shared:
        apart = _container(config.verifier.environment, folder / "environment", environment)
    options = {"mcp_servers": table.mcp_servers, "skills_dir": table.skills_dir}
    return HarborDetails(
        container=container,
        verifier_container=apart,
        agent_user=config.agent.user,
        verifier_user=config.verifier.user,
        verifier_env=config.verifier.env,
        solution_env=config.solution.env,
        artifacts=[
            artifact.model_copy(update={"source": posixpath.normpath("/" + artifact.source.lstrip("/"))})
            for artifact in config.artifacts
        ],
        agent_options={name: value for name, value in options.items() if value},
        sealed=tests.sealed,
        own_verifier_image=tests.image is not None,
    )


def _container(table: EnvironmentTable, context: Path, environment: Environment) -> ContainerConfig:
    recipe = context / "Dockerfile"
    return ContainerConfig(
        workdir=table.workdir or environment.workdir,
        image_env=environment.env,
        env=table.env,
        entrypoint=dockerfile.entrypoint(read_text(recipe)) if recipe.is_file() else [],
        health=table.healthcheck,
    )
