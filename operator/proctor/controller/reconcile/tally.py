"""A run's results so far, kept small and up to date one result at a time."""

from collections import Counter, OrderedDict
from collections.abc import Mapping
from datetime import datetime

from proctor.api.attempt import IMAGE_FAULTS, AttemptKey
from proctor.api.catalog import Task
from proctor.api.report import Outcome, Stage, Usage
from proctor.api.result import ResultSpec
from proctor.benchmarks.interface import Graded


class Tally:
    def __init__(
        self, tasks: Mapping[str, Task], attempts: int, inherited_until: datetime | None = None
    ) -> None:
        """Tries that ended by `inherited_until` were an earlier run's."""
        self.tasks = tasks
        self.total = len(tasks) * attempts
        self.results: dict[str, list[Graded | None]] = {task_id: [None] * attempts for task_id in tasks}
        self.outcomes: Counter[Outcome] = Counter()
        self.usage = self.judge_usage = Usage()
        self.seconds: Counter[str] = Counter()  # by phase
        self.gpu_seconds = 0
        self.retries: Counter[str] = Counter()  # by cause
        self._inherited_until = inherited_until
        self.timed_gpu_products: set[str] = set()
        self.image_users = Counter(
            (stage, task.image_at(stage)) for task in tasks.values() for stage in Stage
        )
        self.first_starts: dict[tuple[Stage, str], datetime] = {}  # of an agent or verifier, by image
        self.lost_to_images: set[str] = set()  # task ids
        # Attempts with no result, by whether they need a GPU. The longest come first, so that none of
        # them is left to run alone at the end. An OrderedDict finds its first key at once after deletions.
        self.open: dict[bool, OrderedDict[AttemptKey, None]] = {True: OrderedDict(), False: OrderedDict()}
        for task in sorted(tasks.values(), key=_length, reverse=True):
            keys = (AttemptKey(task.id, attempt) for attempt in range(1, attempts + 1))
            self.open[bool(task.resources.gpus)].update(dict.fromkeys(keys))

    def is_open(self, key: AttemptKey) -> bool:
        return key in self.open[False] or key in self.open[True]

    @property
    def recorded(self) -> int:
        return self.outcomes.total()

    def add(self, result: ResultSpec) -> None:
        if not self.is_open(key := AttemptKey(result.task, result.attempt)):
            return
        task = self.tasks[key.task]
        del self.open[bool(task.resources.gpus)][key]
        self.results[key.task][key.attempt - 1] = Graded(result.outcome, result.score, result.reason)
        self.outcomes[result.outcome] += 1
        self._add_costs(task, result)
        for past in result.tries:
            if past.started_at:
                use = past.stage, task.image_at(past.stage)
                self.first_starts[use] = min(past.started_at, self.first_starts.get(use, past.started_at))
        if result.reason in IMAGE_FAULTS:
            self.lost_to_images.add(task.id)
        if task.timed and result.outcome is Outcome.SCORED and result.hardware.gpu_product:
            self.timed_gpu_products.add(result.hardware.gpu_product)

    def _add_costs(self, task: Task, result: ResultSpec) -> None:
        if result.usage:
            self.usage += result.usage
        if result.judge_usage:
            self.judge_usage += result.judge_usage
        self.seconds.update(dict(result.seconds))
        self.gpu_seconds += task.resources.gpus * (result.seconds.solve + result.seconds.verify)
        self.retries.update(
            past.reason
            for past in result.tries[:-1]
            if past.outcome is Outcome.INFRASTRUCTURE_FAILED
            and not (self._inherited_until and past.finished_at <= self._inherited_until)
        )

    def outcome(self, key: AttemptKey) -> Outcome | None:
        graded = self.results[key.task][key.attempt - 1]
        return graded.outcome if graded else None


def _length(task: Task) -> tuple[int, int]:
    return task.solve.timeout_seconds, task.verify.timeout_seconds
