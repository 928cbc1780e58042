"""The words by which a status says why. docs/troubleshooting.md explains each one.

Formats, sources and agents add reasons of their own, through `ProctorError`.
"""

from enum import StrEnum


class Reason(StrEnum):
    # A Benchmark
    INDEXING = "Indexing"
    INDEXED = "Indexed"

    # A run that waits to start
    BENCHMARK_NOT_FOUND = "BenchmarkNotFound"
    BENCHMARK_NOT_READY = "BenchmarkNotReady"
    BENCHMARK_FAILED = "BenchmarkFailed"
    CATALOG_MISMATCH = "CatalogMismatch"
    CATALOG_MISSING = "CatalogMissing"
    JUDGE_MISSING = "JudgeMissing"
    EARLIER_RUN_MISSING = "EarlierRunMissing"
    EARLIER_RUN_NOT_ENDED = "EarlierRunNotEnded"

    # A run that is refused
    UNKNOWN_SET = "UnknownSet"
    UNKNOWN_TASK = "UnknownTask"
    NO_TASKS_SELECTED = "NoTasksSelected"
    TASK_BLOCKED = "TaskBlocked"
    AGENT_UNFIT = "AgentUnfit"
    SECRET_FORBIDDEN = "SecretForbidden"
    EARLIER_RUN_DIFFERS = "EarlierRunDiffers"
    INVALID_SPEC = "InvalidSpec"

    # A run under way, and its end
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    API_REFUSED = "ApiRefused"
    API_UNAVAILABLE = "ApiUnavailable"
    OPERATOR_ERROR = "OperatorError"
    RESULT_DELETED = "ResultDeleted"
    FINAL = "Final"
    NOT_FINAL = "NotFinal"
    CANCELLED = "Cancelled"

    # A Job that has not started its work
    STARTING = "Starting"
    QUEUED = "Queued"
    NODES_BUSY = "NodesBusy"
    QUOTA_EXCEEDED = "QuotaExceeded"
    RETRYING = "Retrying"
    NO_MATCHING_NODE = "NoMatchingNode"
    UNSCHEDULABLE = "Unschedulable"
    POD_REFUSED = "PodRefused"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    SECRET_MISSING = "SecretMissing"
    START_STALLED = "StartStalled"

    # Faults of the infrastructure
    NODE_ARRIVED = "NodeArrived"
    JOB_REJECTED = "JobRejected"
    START_FAILED = "StartFailed"
    IMAGE_UNFIT = "ImageUnfit"
    GPU_BROKEN = "GpuBroken"
    PREFLIGHT_FAILED = "PreflightFailed"
    DISRUPTED = "Disrupted"
    PREEMPTED = "Preempted"
    POD_LOST = "PodLost"
    SUBMISSION_MISSING = "SubmissionMissing"
    STORAGE_UNAVAILABLE = "StorageUnavailable"
    MODEL_KEY_REJECTED = "ModelKeyRejected"
    MODEL_UNAVAILABLE = "ModelUnavailable"
    JUDGE_KEY_REJECTED = "JudgeKeyRejected"
    JUDGE_UNAVAILABLE = "JudgeUnavailable"

    # An agent whose work is graded
    AGENT_FINISHED = "AgentFinished"
    AGENT_CRASHED = "AgentCrashed"
    AGENT_TIMED_OUT = "AgentTimedOut"
    AGENT_OUT_OF_MEMORY = "AgentOutOfMemory"
    TOKEN_BUDGET_SPENT = "TokenBudgetSpent"
    REPORT_LOST = "ReportLost"

    # An agent or verifier that leaves nothing to go on
    NOT_STARTED = "NotStarted"
    DISK_LIMIT_EXCEEDED = "DiskLimitExceeded"
    SUBMISSION_TOO_LARGE = "SubmissionTooLarge"
    COLLECT_FAILED = "CollectFailed"
    AGENT_SETUP_FAILED = "AgentSetupFailed"
