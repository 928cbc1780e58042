"""What a benchmark format provides. Failures that the user can mend are raised as `ProctorError`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from proctor.inside import paths
from proctor.inside.launch import Artifact, Command, Ending, Placement, Services

if TYPE_CHECKING:
    from proctor.api.benchmark import BenchmarkSpec
    from proctor.api.catalog import Catalog
    from proctor.api.common import Departure
    from proctor.api.plan import Phase, Plan
    from proctor.api.report import Detail, Outcome, Report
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


@dataclass(frozen=True)
class PodFolders:
    """A Pod's volumes, as `stage` and `collect` see them."""

    tools: Path = paths.TOOLS  # the task's image reads it at `paths.TOOLS`
    files: Path = paths.FILES  # the task's image has it, writable, at `Side.files_path`
    submission: Path = paths.SUBMISSION  # likewise at `Task.submission_path`
    private: Path = paths.PRIVATE  # out of the task's reach: for notes from `stage` to `collect`
    preflight: Path = paths.PREFLIGHT  # what `Setup.check` wrote
    logs: Path = paths.PRIVATE / "logs"  # in `collect`, a safe copy of /logs; what is here gets stored


@dataclass(frozen=True)
class Program:
    """The one file that a task is about, for an agent that improves it by trial."""

    path: str  # within the submission folder, where the shipped version is at first
    # With a file's path appended, this evaluates it and prints {"metrics": {...}, "artifacts": {...}}.
    # The metrics are finite numbers, and the higher their `combined_score` the better.
    evaluate: list[str]
    timeout_seconds: int  # the most that this takes


@dataclass(frozen=True)
class Setup:
    """What a format has prepared for the task container. Paths are as that container sees them."""

    command: Command  # for an agent's phase without argv, which the agent supplies
    placements: list[Placement] = field(default_factory=list)
    # Run in `preflight` as the image's user, before any placement. It can write to `files` and to
    # `paths.PREFLIGHT`. A non-zero exit is an infrastructure failure, and its last output is the message.
    check: Command = field(default_factory=Command)
    program: Program | None = None
    services: Services = field(default_factory=Services)
    artifacts: list[Artifact] = field(default_factory=list)
    agent_options: dict[str, Any] = field(default_factory=dict)  # the task's, for Harbor's agent classes


class Solver(Protocol):
    """`solve.py`, run for an agent's phase."""

    def stage(self, plan: Plan, pod: PodFolders, store: Store) -> Setup:
        """Fetches the agent's side of the task, and writes the instruction to `instruction.md` in tools."""

    def describe(self, plan: Plan, pod: PodFolders) -> dict[str, Detail]:
        """A few short facts for the TaskResult, once the agent has ended."""


class Verifier(Protocol):
    """`verify.py`, run for a verifier's phase."""

    def stage(self, plan: Plan, phase: Phase, pod: PodFolders, store: Store, password: str | None) -> Setup:
        """Sets the verifier up. The submission is already restored, and is untrusted.

        A phase that follows the agent's in one Pod is staged before the agent starts, with no submission.
        """

    def grade(self, plan: Plan, phase: Phase, pod: PodFolders, ending: Ending) -> Report:
        """Reads the verdict once the phase has ended. `files` is untrusted by now."""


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
