"""task.toml, with Harbor's defaults and old spellings. Unknown keys are ignored, as Harbor ignores them."""

import math
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from proctor.api.catalog import Resources
from proctor.benchmarks.task_folder.files import invalid, read_text

# Harbor leaves these unlimited. A Pod always has limits.
DEFAULT_AGENT_SECONDS = 7 * 24 * 3600
DEFAULT_CPUS = 1
DEFAULT_MEMORY_MB = 2048
DEFAULT_STORAGE_MB = 4096

_MEGABYTES = {"G": 1024, "M": 1, "K": 1 / 1024}

Seconds = Annotated[float, Field(gt=0, le=365 * 24 * 3600)]
Megabytes = Annotated[int, Field(gt=0, le=1 << 30)]
Variables = dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Annotated[str, Field(pattern=r"^[^\x00]*$")]]


class _Table(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, frozen=True)


class AgentTable(_Table):
    timeout_sec: Seconds = DEFAULT_AGENT_SECONDS
    user: str | None = None


class VerifierTable(_Table):
    timeout_sec: Seconds = 600
    user: str | None = None
    env: Variables = {}


class EnvironmentTable(_Table):
    docker_image: str | None = None
    cpus: Annotated[float, Field(ge=0.001, le=100_000)] = DEFAULT_CPUS
    memory_mb: Megabytes = DEFAULT_MEMORY_MB
    storage_mb: Megabytes = DEFAULT_STORAGE_MB
    gpus: Annotated[int, Field(ge=0, le=1024)] = 0
    workdir: Annotated[str, Field(pattern=r"^/[^\x00]*$")] | None = None
    env: Variables = {}

    @model_validator(mode="before")
    @classmethod
    def _read_old_spellings(cls, table: Any) -> Any:
        for old in ("memory", "storage"):
            if isinstance(table, dict) and isinstance(table.get(old), str):
                size = _megabytes(old, table[old])
                table = {f"{old}_mb": size} | table
                if table[f"{old}_mb"] != size:
                    raise ValueError(f"{old} and {old}_mb disagree; keep one")
        return table

    @property
    def resources(self) -> Resources:
        return Resources(cpu=self.cpus, memory_mi=self.memory_mb, storage_mi=self.storage_mb, gpus=self.gpus)


class TaskConfig(_Table):
    metadata: dict[str, Any] = {}
    agent: AgentTable = AgentTable()
    verifier: VerifierTable = VerifierTable()
    environment: EnvironmentTable = EnvironmentTable()


def read_config(task: Path) -> TaskConfig:
    file = task / "task.toml"
    try:
        return TaskConfig.model_validate(tomllib.loads(read_text(file)))
    except (ValueError, RecursionError) as error:
        raise invalid(file, error) from error


def _megabytes(field: str, text: str) -> int:
    match = re.fullmatch(r"(\d{1,12}(?:\.\d*)?)\s*([GMK])", text.strip().upper())
    if not match:
        raise ValueError(f'{field} must be a number that ends in G, M or K, such as "2G"')
    return math.floor(float(match[1]) * _MEGABYTES[match[2]])
