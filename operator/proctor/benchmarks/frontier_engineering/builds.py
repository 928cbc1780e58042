"""The images of environments, each of which serves many tasks."""

from pathlib import Path

from proctor.benchmarks.harbor.builds import Build
from proctor.benchmarks.task_folder.files import read_text
from proctor.benchmarks.task_folder.images import content_tag


def environment_builds(folder: Path, repository: str) -> dict[str, Build]:
    """By environment. Each is a folder with a Dockerfile: `folder` itself, or those within it."""
    found = [folder] if (folder / "Dockerfile").is_file() else sorted(folder.iterdir())
    return {each.name: _build(each, repository) for each in found if (each / "Dockerfile").is_file()}


def _build(folder: Path, repository: str) -> Build:
    name = f"{repository}:{folder.name}-{content_tag(folder)[-12:]}"
    return Build([name], folder, read_text(folder / "Dockerfile"), folder / "Dockerfile")
