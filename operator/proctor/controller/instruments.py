"""What the operator counts of its own work. Unlike the series of runs, these restart from zero."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.metrics import disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

REGISTRY = CollectorRegistry()
ProcessCollector(namespace="proctor_operator", registry=REGISTRY)
PASS_SECONDS = Histogram(
    "proctor_operator_reconcile_duration_seconds",
    "How long a pass over one object took.",
    ["kind"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
    registry=REGISTRY,
)
FAILED_PASSES = Counter(
    "proctor_operator_reconcile_errors",
    "Passes that failed and are tried again.",
    ["kind"],
    registry=REGISTRY,
)
API_REQUESTS = Counter(
    "proctor_operator_api_requests",
    "Answers from the API server, watches apart.",
    ["method", "code"],
    registry=REGISTRY,
)
