"""What `stage` tells the driver."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

SUMMARY_FILE = "agent/harbor.json"  # within the logs


@dataclass(frozen=True)
class HarborSettings:
    name: str
    model: str
    kwargs: dict[str, Any]
    task_options: dict[str, Any]
    env: dict[str, str]
    setup_seconds: int
    run_seconds: int
    offline: bool

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> "HarborSettings":
        return cls(**json.loads(path.read_bytes()))
