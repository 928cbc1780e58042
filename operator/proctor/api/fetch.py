"""What the operator tells the Job that copies `agent.submissions` into the storage."""

from proctor.api.base import Model
from proctor.api.locations import Source, Storage
from proctor.api.run import Selection


class FetchPlan(Model):
    """The run's catalog is mounted beside it."""

    source: Source
    tasks: Selection
    attempts: int
    storage: Storage
    folder: str  # the run's
