"""Whether any node could run a Pod. The scheduler's message does not tell "busy" from "never"."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from kubernetes.utils.quantity import parse_quantity

from proctor.api.base import Json
from proctor.kube.nodes import Node

Demand = tuple[str, Callable[[Node], bool], Callable[[Node], str]]  # in words, the test, what a node has


def what_is_missing(pod_spec: Json, nodes: Sequence[Node]) -> str | None:
    """The first demand that leaves no node, or None if some node would do once it has room."""
    if not nodes:
        return "the cluster has no nodes"
    gaps = [_first_gap(_demands(pod_spec, term), nodes) for term in _terms(pod_spec)]
    return gaps[0] if all(gaps) else None


def named_values(pod_spec: Json) -> set[str]:
    """Every label value that the Pod's affinity speaks of."""
    requirements = (each for term in _terms(pod_spec) for each in term.get("matchExpressions", ()))
    return {value for requirement in requirements for value in requirement.get("values", ())}


def _terms(pod_spec: Json) -> list[Json]:
    affinity = pod_spec.get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {})
    return list(required.get("nodeSelectorTerms", [{}]))


def _first_gap(demands: Iterator[Demand], nodes: Sequence[Node]) -> str | None:
    everywhere = len(nodes)
    for wanted, satisfies, offer in demands:
        fitting = [node for node in nodes if satisfies(node)]
        if not fitting:
            which = "no node" if len(nodes) == everywhere else "no node that fits otherwise"
            return f"{which} has {wanted} (found: {', '.join(sorted({offer(node) for node in nodes})[:5])})"
        nodes = fitting
    return None


def _demands(pod_spec: Json, term: Json) -> Iterator[Demand]:
    requests = _requests(pod_spec)
    devices = [name for name in requests if "/" in name]
    yield from (_amount(name, requests[name]) for name in devices)
    for key, value in pod_spec.get("nodeSelector", {}).items():
        yield _label({"key": key, "operator": "In", "values": [value]})
    yield from map(_label, [*term.get("matchExpressions", ()), *term.get("matchFields", ())])
    yield from (_amount(name, amount) for name, amount in requests.items() if name not in devices)

    def obstacles(node: Node) -> list[str]:
        return [taint["key"] for taint in node.taints if _bars(taint, pod_spec.get("tolerations", ()))]

    yield "only tolerated taints", lambda node: not obstacles(node), lambda node: " ".join(obstacles(node))


def _requests(pod_spec: Json) -> dict[str, Decimal]:
    # Our init containers never ask for more than those that follow them.
    sidecars = [c for c in pod_spec.get("initContainers", ()) if c.get("restartPolicy") == "Always"]
    total: dict[str, Decimal] = {}
    for container in (*pod_spec["containers"], *sidecars):
        for name, amount in container.get("resources", {}).get("requests", {}).items():
            total[name] = total.get(name, Decimal(0)) + parse_quantity(amount)
    return total


def _amount(name: str, amount: Decimal) -> Demand:
    wanted = (
        f"{amount / (1 << 20):.0f}Mi" if name in ("memory", "ephemeral-storage") else f"{float(amount):g}"
    )
    return (
        f"{wanted} {name}",
        lambda node: parse_quantity(node.allocatable.get(name, 0)) >= amount,
        lambda node: node.allocatable.get(name, "none"),
    )


def _label(requirement: Json) -> Demand:
    key, operator, values = requirement["key"], requirement["operator"], requirement.get("values", [])

    def value_of(node: Node) -> str | None:
        return node.name if key == "metadata.name" else node.labels.get(key)

    return (
        f"{key} {operator} {', '.join(values)}".strip(),
        lambda node: _holds(value_of(node), operator, values),
        lambda node: value_of(node) or "no such label",
    )


def _holds(value: str | None, operator: str, values: list[str]) -> bool:
    match operator:
        case "In" | "NotIn":
            return (value in values) == (operator == "In")
        case "Exists" | "DoesNotExist":
            return (value is not None) == (operator == "Exists")
    if not (value and value.isdecimal() and values[0].isdecimal()):
        return False
    return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])


def _bars(taint: Json, tolerations: Sequence[Json]) -> bool:
    return taint["effect"] != "PreferNoSchedule" and not any(
        toleration.get("key", taint["key"]) == taint["key"]
        and toleration.get("effect", taint["effect"]) == taint["effect"]
        and (toleration.get("operator") == "Exists" or toleration.get("value") == taint.get("value"))
        for toleration in tolerations
    )
