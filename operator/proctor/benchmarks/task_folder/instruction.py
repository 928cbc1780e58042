"""A task's instruction, as the agent gets it."""

import re
from itertools import dropwhile
from pathlib import Path

from proctor.benchmarks.task_folder.files import read_text

_CANARY = re.compile(r"#.*canary.*|<!--.*canary.*-->", re.IGNORECASE)


def read_instruction(task: Path) -> str:
    """Without the leading canary comments, and the blank lines after them."""
    lines = read_text(task / "instruction.md").split("\n")
    after_canary = dropwhile(lambda line: _CANARY.fullmatch(line.strip()), lines)
    return "\n".join(dropwhile(lambda line: not line.strip(), after_canary))
