"""What the operator tells the steps of one Job."""

from proctor.api.agent import Agent, Protocol
from proctor.api.base import Json, Model
from proctor.api.catalog import Task
from proctor.api.common import Endpoint, SecretSource, TemplateValue
from proctor.api.formats import Format
from proctor.api.locations import Storage
from proctor.api.report import Stage

PLAN_VARIABLE = "PROCTOR_PLAN"
JOB_UID_VARIABLE = "PROCTOR_JOB_UID"


class Upstream(Model):
    """The one endpoint behind a Pod's gateway: the model in a solve Job, the judge in a verify Job."""

    endpoint: Endpoint
    protocol: Protocol
    model: str
    parameters: Json = {}
    repeats: int | None = None  # of the judge
    token_budget: int | None = None


class Submission(Model):
    """A saved submission."""

    folder: str
    digest: str | None = None  # unknown if the solve Pod was gone before its report was read


class ProbePlan(Model):
    """What a probe Job waits for while its run is held."""

    storage: Storage
    folder: str
    upstream: Upstream | None = None


class ReadPlan(Model):
    """The stored files and folders that the command line asks a reader Pod for."""

    storage: Storage
    paths: list[str]


class Plan(Model):
    format: Format
    stage: Stage
    task: Task
    attempt: int
    try_number: int
    timeout_seconds: int  # of the agent or verifier, with the run's override applied
    storage: Storage
    folder: str  # the attempt's folder in storage
    upstream: Upstream | None = None
    whole_gpus: bool = False
    password_from: SecretSource | None = None  # verify only
    agent: Agent | None = None  # solve only
    interrupted: list[str] = []  # solve only: the folders of earlier tries, newest first
    submission: Submission | None = None  # verify only
    template_values: list[TemplateValue] = []
    grading: "Plan | None" = None  # Shared isolation: the verify stage, which follows in the same Pod

    @property
    def upstreams(self) -> list[Upstream]:
        """What the Pod's gateway serves, one after the other."""
        return [plan.upstream for plan in (self, self.grading) if plan and plan.upstream]
