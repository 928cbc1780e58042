"""`proctor images build`: builds each task's Dockerfile with docker or buildah."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from proctor.benchmarks.frontier_challenge.official import ORCA_IMAGE
from proctor.benchmarks.task_folder.builds import Build, builds_of
from proctor.benchmarks.task_folder.discovery import find_task_folders
from proctor.cli.output import printable
from proctor.errors import UserError

_REPOSITORY = re.compile(r"([A-Za-z0-9][-.\w]*(:\d+)?/)?[a-z0-9][-._a-z0-9]*(/[a-z0-9][-._a-z0-9]*)*")
_SHOWN_LINES = 20

_INSPECT = {"docker": ["image", "inspect"], "buildah": ["inspect", "--type=image"]}
# Without these, buildah would cache no layer and drop a Dockerfile's SHELL.
_BUILD = {"docker": ["build"], "buildah": ["build", "--layers", "--format=docker"]}


def build_images(
    dataset: Path, repository: str, bases: list[str], engine: str | None, push: bool, force: bool
) -> None:
    if not _REPOSITORY.fullmatch(repository):
        raise UserError("--repository takes a lower-case image name with no tag or scheme")
    builds, failures = _find_builds(dataset, repository)
    replacements, engine = _replacements(bases, builds), _choose(engine)
    for number, each in enumerate(builds, 1):
        name = each.context.relative_to(dataset)
        print(printable(f"[{number}/{len(builds)}] {name} as {each.image}: "), end="", flush=True)
        try:
            built = _build(engine, each, replacements, force)
            print(f"{built}, {_push(engine, each)}" if push else built)
        except subprocess.CalledProcessError as error:
            print("failed", flush=True)
            print(*map(printable, error.output.splitlines()[-_SHOWN_LINES:]), sep="\n", file=sys.stderr)
            failures.append(str(name))
    if failures:
        raise UserError(f"{len(failures)} failed: {', '.join(failures)}")
    print(f"{len(builds)} image(s) are ready. Give the Benchmark images: {{repository: {repository}}}")


def _find_builds(dataset: Path, repository: str) -> tuple[list[Build], list[str]]:
    """Tasks with equal folders share one image. The second list has the tasks that cannot be read."""
    builds: dict[str, Build] = {}
    unreadable = []
    for task in find_task_folders(dataset):
        try:
            builds |= {each.image: each for each in builds_of(task, repository) if each.image not in builds}
        except UserError as error:
            print(printable(error.message), file=sys.stderr)
            unreadable.append(str(task.relative_to(dataset)))
    return list(builds.values()), unreadable


def _replacements(pairs: list[str], builds: list[Build]) -> dict[str, str]:
    replacements, named = {}, {image for each in builds for image in each.bases}
    for pair in pairs:
        if not (match := re.fullmatch(r"([^=\s]+)=([^=\s]+)", pair)):
            raise UserError(f"--base takes OLD=NEW, and {pair!r} is not that")
        if match[1] not in named:
            known = ", ".join(sorted(named)[:5])
            raise UserError(f"--base: no Dockerfile names {match[1]}; they name {known}")
        replacements[match[1]] = match[2]
    return replacements


def _choose(engine: str | None) -> str:
    candidates = [engine] if engine else list(_BUILD)
    if installed := [each for each in candidates if shutil.which(each)]:
        return installed[0]
    raise UserError(f"install {' or '.join(candidates)}")


def _build(engine: str, build: Build, replacements: dict[str, str], force: bool) -> str:
    if (
        not force
        and subprocess.run([engine, *_INSPECT[engine], build.image], capture_output=True).returncode == 0
    ):
        return "exists"
    with tempfile.TemporaryDirectory() as scratch:
        # A copy, with links followed as the tag follows them: a Hugging Face cache consists of links.
        context = shutil.copytree(build.context, Path(scratch, "context"))
        dockerfile = Path(scratch, "Dockerfile")
        if (own_ignore_list := context / "Dockerfile.dockerignore").exists():
            shutil.copy(own_ignore_list, scratch)  # it counts only beside the Dockerfile
        dockerfile.write_text(build.dockerfile(replacements))
        _run(engine, *_BUILD[engine], f"--tag={build.image}", f"--file={dockerfile}", str(context))
    return "built"


def _push(engine: str, build: Build) -> str:
    if ORCA_IMAGE in build.bases:
        return "not pushed, since ORCA's licence forbids it; load it on the nodes"
    _run(engine, "push", build.image)
    return "pushed"


def _run(*command: str) -> None:
    subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
