"""The images that a dataset needs built, under the tags that the index gives them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from proctor.benchmarks.task_folder.config import read_config
from proctor.benchmarks.task_folder.files import read_text
from proctor.benchmarks.task_folder.images import content_tag

_IMAGE_IN_LINE = re.compile(r"^(\s*(?:FROM\s+(?:--\S+\s+)*|COPY\s+(?:--\S+\s+)*?--from=))(\S+)", re.I | re.M)


@dataclass(frozen=True)
class Build:
    image: str
    context: Path

    @property
    def bases(self) -> set[str]:
        return {match[2] for match in _IMAGE_IN_LINE.finditer(read_text(self.context / "Dockerfile"))}

    def dockerfile(self, replacements: Mapping[str, str]) -> str:
        text = read_text(self.context / "Dockerfile")
        return _IMAGE_IN_LINE.sub(lambda match: match[1] + replacements.get(match[2], match[2]), text)


def builds_of(task: Path, repository: str) -> list[Build]:
    """The agent's image, and that of a separate verifier."""
    separate = read_config(task).verifier.isolation == "Separate"
    contexts = [task / "environment", *([task / "tests"] if separate else [])]
    return [
        Build(f"{repository}:{content_tag(context)}", context)
        for context in contexts
        if (context / "Dockerfile").is_file()
    ]
