"""Indexing the agent's side of a task: its image, inputs, working directory and variables."""

from dataclasses import dataclass, field
from pathlib import Path

from proctor.benchmarks.task_folder import context, dockerfile
from proctor.benchmarks.task_folder.config import TaskConfig
from proctor.benchmarks.task_folder.files import read_text
from proctor.benchmarks.task_folder.images import Image
from proctor.benchmarks.task_folder.inputs import store_inputs
from proctor.benchmarks.task_folder.instruction import read_instruction
from proctor.storage.archives import trusted_entries
from proctor.storage.layout import Area
from proctor.storage.store import Store
from proctor.storage.untrusted import Entry


@dataclass(frozen=True)
class Environment:
    blocked: str | None = None
    inputs: str | None = None
    solution: str | None = None
    workdir: str | None = None
    env: dict[str, str] = field(default_factory=dict)  # the Dockerfile's, for a stand-in image
    staged_bytes: int = 0


def index_environment(
    task: Path, config: TaskConfig, image: Image, base_workdir: str, store: Store
) -> Environment:
    """`base_workdir` is taken to be the working directory of the image that the Dockerfile starts from."""
    instruction = read_instruction(task)
    recipe = dockerfile.Recipe(base_workdir)
    try:
        if not (task / "environment/Dockerfile").exists():  # Harbor then uploads the folder
            recipe.copies.append(dockerfile.Copy(["."], config.environment.workdir or ".", True, False))
        elif image.stand_in:
            recipe = dockerfile.parse(read_text(task / "environment/Dockerfile"), base_workdir)
        placements, entries = context.resolve(task / "environment", recipe.copies)
    except dockerfile.NeedsBuildError as error:
        return Environment(
            blocked=f"its Dockerfile {error}, so its inputs cannot be placed in a shared image;"
            " mend the Dockerfile, or build the task's image and set images.repository"
        )
    workdir = config.environment.workdir or (recipe.workdir if image.stand_in else None)
    solution = list(trusted_entries(task / "solution")) if (task / "solution/solve.sh").is_file() else []
    return Environment(
        inputs=store_inputs(store, instruction, placements, entries),
        solution=store.put_tree(Area.SOLUTIONS, solution) if solution else None,
        workdir=workdir,
        env=recipe.env,
        # Inputs are on the disk twice: as staged, and as placed.
        staged_bytes=len(instruction.encode()) + 2 * _disk(entries) + _disk(solution),
    )


def _disk(entries: list[Entry]) -> int:
    return sum(4096 + (entry.size if entry.is_file else 0) for entry in entries)
