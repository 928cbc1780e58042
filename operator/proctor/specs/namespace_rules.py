"""Fits a Pod to its namespace: to the LimitRanges, and to claims that only one node can mount."""

import math
from collections.abc import Iterable
from decimal import Decimal

from kubernetes.utils.quantity import parse_quantity

from proctor.api import labels
from proctor.api.base import Json
from proctor.api.service import CONTAINER_PREFIX
from proctor.kube.names import volume_name

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def claims_of(pod: Json) -> list[str]:
    volumes = pod["spec"]["volumes"]
    return [each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each]


def fit(pod: Json, limit_ranges: Iterable[Json], claims: Iterable[Json]) -> None:
    """`pod` is a Pod or a Job's template, and is changed in place."""
    spec = pod["spec"]
    rules = [rule for each in limit_ranges for rule in each["spec"]["limits"] if rule["type"] == "Container"]
    for container in (*spec["initContainers"], *spec["containers"]) if rules else ():
        is_the_tasks = container["name"] in ("task", "preflight") or container["name"].startswith(
            CONTAINER_PREFIX
        )
        container["resources"] = _fitted(container["resources"], rules, may_shrink=not is_the_tasks)
    for claim in claims:
        if "ReadWriteOnce" in (modes := claim["spec"]["accessModes"]) and "ReadWriteMany" not in modes:
            _keep_together(pod, claim["metadata"]["name"])


def _fitted(resources: Json, rules: list[Json], may_shrink: bool) -> Json:
    """A task never gets other limits in silence: the API server refuses it, and the run says why."""
    requests, limits = dict(resources["requests"]), dict(resources["limits"])
    for name in ("cpu", "memory", "ephemeral-storage"):
        least, most, ratios = (
            [parse_quantity(rule[bound][name]) for rule in rules if name in rule.get(bound, {})]
            for bound in ("min", "max", "maxLimitRequestRatio")
        )
        if name not in limits or not (least or most or ratios):
            continue
        limit = parse_quantity(limits[name])
        if may_shrink:
            limit = max([min([limit, *most]), *least])
            limits[name] = _text(name, limit)
        request = max([parse_quantity(requests[name]), *least, *(limit / ratio for ratio in ratios)])
        requests[name] = _text(name, min(request, limit))
    return {"requests": requests, "limits": limits}


def _text(name: str, amount: Decimal) -> str:
    return f"{math.ceil(amount * 1000)}m" if name == "cpu" else str(math.ceil(amount))


def _keep_together(pod: Json, claim: str) -> None:
    """The scheduler ignores ReadWriteOnce. Now the first Pod goes anywhere, and the rest follow it."""
    label = {labels.CLAIM.format(volume_name("claim", claim)): "mounted"}
    term = {"labelSelector": {"matchLabels": label}, "topologyKey": "kubernetes.io/hostname"}
    affinity = pod["spec"].get("affinity", {})
    others = affinity.get("podAffinity", {})
    pod["spec"]["affinity"] = affinity | {
        "podAffinity": others | {_REQUIRED: [*others.get(_REQUIRED, ()), term]}
    }
    pod["metadata"]["labels"] = pod["metadata"]["labels"] | label
