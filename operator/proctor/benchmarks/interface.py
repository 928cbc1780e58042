"""What a benchmark format provides. Failures that the user can mend are raised as `ProctorError`.

Its part in a task Pod is in `pod_interface`, so that steps need not load the rest.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from proctor.api.benchmark import BenchmarkSpec
    from proctor.api.catalog import Catalog
    from proctor.api.common import Departure
    from proctor.api.report import Outcome
    from proctor.api.result import ResultSpec
    from proctor.api.run import RunSpec, RunStatus
    from proctor.storage.store import Store


@dataclass(frozen=True)
class Sources:
    """A Benchmark's sources, as local read-only folders. Files in them may be links."""

    spec: BenchmarkSpec
    tasks: Path
    revision: str | None = None  # the commit of `tasks`, where its source has one
    verifiers: Path | None = None
    password: str | None = None  # None: the published one


class Indexer(Protocol):
    """`index.py`, run by the index Job."""

    def index(self, sources: Sources, store: Store) -> Catalog:
        """Checks the sources, and copies what tasks need into the store."""


@dataclass(frozen=True, slots=True)
class Graded:
    """As much of a TaskResult as aggregation needs."""

    outcome: Outcome
    score: float | None
    reason: str


@dataclass(frozen=True)
class Scoreboard:
    """See `RunStatus` for the meaning of each field."""

    metrics: dict[str, float]
    final: bool
    metric_labels: dict[str, str] = field(default_factory=dict)
    categories: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    departures: list[Departure] = field(default_factory=list)


class Aggregator(Protocol):
    """`aggregate.py`, run by the operator."""

    def aggregate(
        self, catalog: Catalog, run: RunSpec, results: Mapping[str, Sequence[Graded | None]]
    ) -> Scoreboard:
        """Scores a run, ended or not. Each selected task has an entry per attempt: None until it ends."""


@dataclass(frozen=True)
class ExportedRun:
    """A run, ended or not. Each selected task has an entry per attempt: None until it ends."""

    uid: str
    spec: RunSpec
    status: RunStatus
    catalog: Catalog
    attempts: Mapping[str, Sequence[ResultSpec | None]]


@dataclass(frozen=True)
class LeaderboardEntry:
    model: str
    agent: str
    metrics: dict[str, float]  # named as in a run's status, the ranking one first


@dataclass(frozen=True)
class Leaderboard:
    """Published results, best first."""

    title: str
    entries: list[LeaderboardEntry]
    caveats: list[str]  # how their rules and settings differ from a run's
    same_tasks: bool  # as the catalog's, so that a run can be ranked among them


class Exporter(Protocol):
    """`export.py`, run by the command line."""

    ATTEMPTS_APART: bool  # whether the trials of later attempts go in attempt-2/ and so on
    DIAGNOSTICS: tuple[str, ...]  # the files that `grade` keeps in the logs, outside verifier/

    def write_verdict(self, result: ResultSpec, trial: Path) -> dict[str, float] | None:
        """Makes a trial's verifier/ folder give the recorded verdict, and returns its rewards.

        The folder is empty unless the user asked for the verifier's logs.
        """

    def write_summary(self, exported: ExportedRun, folder: Path, home: Path) -> None:
        """Adds the benchmark's own summary files to a folder of trials, which is then moved to `home`."""

    def leaderboard(self, catalog: Catalog) -> Leaderboard | None: ...
