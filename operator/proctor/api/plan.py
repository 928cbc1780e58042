"""What the operator tells the steps of one Job."""

from proctor.api.agent import Agent, InstalledAgent
from proctor.api.base import Json, Model
from proctor.api.catalog import Task
from proctor.api.common import Endpoint, Pricing, Protocol, SecretSource, TemplateValue
from proctor.api.egress import Answers, PodEgress
from proctor.api.formats import Format
from proctor.api.locations import Storage
from proctor.api.report import Stage

JOB_UID_VARIABLE = "PROCTOR_JOB_UID"
_RESTART_SECONDS = 900  # allowed for a sidecar to come back


class Upstream(Model):
    """The one endpoint behind the gateway during a phase: the agent's model, or the verifier's judge."""

    endpoint: Endpoint
    protocol: Protocol
    model: str
    parameters: Json = {}
    repeats: int | None = None  # of the judge
    token_budget: int | None = None
    pricing: Pricing | None = None
    outage_seconds: int = 600
    network_is_open: bool = False  # the phase may reach any host itself, so the provider may do so for it


class Submission(Model):
    """A saved submission."""

    folder: str
    digest: str | None = None  # unknown if the solve Pod was gone before its report was read


class ProbePlan(Model):
    """What a probe Job waits for while its run is held."""

    storage: Storage
    folder: str
    room_bytes: int = 0  # what the storage must take
    upstream: Upstream | None = None
    complaint: str = ""  # the words of the failure that holds the run
    probe_tokens: int | None = None  # the limit on output for which the account must have credit


class ReadPlan(Model):
    """The stored files and folders that the command line asks a reader Pod for."""

    storage: Storage | None = None  # None: the transcripts and the tests' output in the reader's own Pod
    paths: list[str]
    submission_bytes: int | None = None  # only the start of each submission is wanted


class RecordPlan(Model):
    """Where a record Job puts a run's record, whose parts are mounted."""

    storage: Storage
    folder: str


class InventoryPlan(Model):
    """What the command line wants to know of a whole storage, once these runs' files are deleted."""

    storage: Storage
    with_sizes: bool = False
    delete: list[str] = []  # UIDs
    delete_agents: list[str] = []  # as NAME@VERSION


class UploadPlan(Model):
    """A folder that the command line is about to send, as a tar."""

    benchmark: str
    name: str  # the start of the tar's SHA-256
    size: int
    in_use: str | None = None  # the name of the upload that the Benchmark has now. Any others are deleted


class Phase(Model):
    """An agent's or a verifier's turn in the task container."""

    stage: Stage
    timeout_seconds: int  # with the run's override applied
    upstream: Upstream | None = None
    step: int | None = None  # its place in the task's steps, if there are any
    setup_password: str = ""  # for the proxy, until the agent or verifier starts. Empty: nothing is allowed
    password: str = ""  # from then on

    @property
    def settle_seconds(self) -> int:
        """How long after its end the Pod may need to report.

        A sidecar may be restarting, and the gateway finding out about an outage.
        """
        if not self.upstream:
            return _RESTART_SECONDS
        return _RESTART_SECONDS + 2 * self.upstream.outage_seconds


class Plan(Model):
    format: Format
    stage: Stage  # of the Job, and of its first phase
    task: Task
    attempt: int
    try_number: int
    phases: list[Phase]
    storage: Storage
    folder: str  # the attempt's folder in storage
    whole_gpus: bool = False
    template_values: list[TemplateValue] = []
    egress: PodEgress | None = None
    answers: Answers = Answers()
    password_from: SecretSource | None = None  # only for a verifier's phase, or Oracle's sealed solution
    agent: Agent | None = None  # solve only
    installed_agent: InstalledAgent | None = None  # solve only
    interrupted: list[str] = []  # solve only: the folders of earlier tries, newest first
    ready_made: str | None = None  # solve only: the folder with the run's copy of `agent.submissions`
    submission: Submission | None = None  # verify only
    lost_tries: dict[int, str] = {}  # verify only: by number, the folders of those whose Pod was lost

    @property
    def grades(self) -> bool:
        return any(phase.stage is Stage.VERIFY for phase in self.phases)

    @property
    def upstreams(self) -> list[Upstream]:
        return [phase.upstream for phase in self.phases if phase.upstream]

    @property
    def forwards(self) -> bool:
        """Whether the task's programs have a way out through the run's proxy."""
        return self.egress is not None and self.egress.forwards

    @property
    def has_services(self) -> bool:
        return bool(self.task.side(self.stage).service_images)

    @property
    def has_gateway(self) -> bool:
        return self.forwards or bool(self.upstreams)

    @property
    def costs_money(self) -> bool:
        """Whether it calls an endpoint that has a price. Its Pod then has an allowance."""
        return any(upstream.pricing and upstream.pricing.highest for upstream in self.upstreams)
