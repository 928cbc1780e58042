"""Copies what a task declares as its result out of the image, whose files end with the container."""

import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from proctor.inside.launch import Artifact


def gather(artifacts: list[Artifact]) -> list[str]:
    """Returns a line for each artifact that could not be copied. That is no failure: the tests judge it."""
    losses = []
    for artifact in artifacts:
        try:
            _copy(artifact)
        except (OSError, RecursionError) as error:
            losses.append(f"artifact {artifact.source} was not saved whole: {str(error)[:300]}")
    return losses


def _copy(artifact: Artifact) -> None:
    source, target = Path(artifact.source), Path(artifact.target)

    def left_out(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        return [path.name for path in paths if not _is_plain(path) or _excluded(path, artifact)]

    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=left_out, dirs_exist_ok=True)
    elif source.is_file():
        shutil.copy(source, target)
    else:
        raise FileNotFoundError("there is no such file or folder")


def _is_plain(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and not path.is_symlink())


def _excluded(path: Path, artifact: Artifact) -> bool:
    """As with tar, a pattern may match from any folder on."""
    name = f"./{path.relative_to(artifact.source)}"
    return any(fnmatchcase(name, rule) or fnmatchcase(name, f"*/{rule}") for rule in artifact.exclude)
