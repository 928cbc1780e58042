"""What the Pods of one stage of a run may reach."""

import ipaddress
from dataclasses import dataclass, field

from proctor.api import labels
from proctor.api.base import Json
from proctor.api.controls import Destination, Network
from proctor.kube.metadata import Owner
from proctor.kube.names import policy_name

# Private, carrier-grade and link-local ranges. The last has the clouds' metadata services.
_INTERNAL = {
    "0.0.0.0/0": ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16"],
    "::/0": ["fc00::/7", "fe80::/10"],
}


@dataclass(frozen=True)
class Peer:
    """Where a model, judge or storage server is: at some addresses, or among the Pods of a namespace."""

    port: int | str | None
    addresses: list[str] = field(default_factory=list)
    namespace: str | None = None
    selector: dict[str, str] = field(default_factory=dict)


def network_policy(run: Owner, zone: str, network: Network, peers: list[Peer]) -> Json:
    egress = [_dns(), *map(_to_destination, network.allow)]
    # A rule with no destinations would allow them all.
    egress += [rule for peer in peers if (rule := _to_peer(peer))["to"]]
    if network.mode == "Internet":
        egress.append({"to": [{"ipBlock": {"cidr": cidr, "except": own}} for cidr, own in _INTERNAL.items()]})
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": run.child_metadata(policy_name(run, zone), {labels.STAGE: zone}),
        "spec": {
            "podSelector": {"matchLabels": {labels.OWNER_UID: run.uid, labels.STAGE: zone}},
            "policyTypes": ["Ingress", "Egress"],
            "egress": egress,
        },
    }


def _dns() -> Json:
    # The resolver may be a Pod, a cache on the node, or the cloud's. It is never a public server.
    ranges = [{"ipBlock": {"cidr": cidr}} for own in _INTERNAL.values() for cidr in own]
    return {
        "to": [{"namespaceSelector": {}}, *ranges],
        "ports": [{"protocol": protocol, "port": 53} for protocol in ("UDP", "TCP")],
    }


def _to_destination(destination: Destination) -> Json:
    target = (
        _namespace(destination.namespace)
        if destination.namespace
        else {"ipBlock": {"cidr": destination.cidr}}
    )
    return _rule([target], list(destination.ports))


def _to_peer(peer: Peer) -> Json:
    targets: list[Json] = [{"ipBlock": {"cidr": str(ipaddress.ip_network(ip))}} for ip in peer.addresses]
    if peer.namespace:
        pods = {"podSelector": {"matchLabels": peer.selector}} if peer.selector else {}
        targets.append(_namespace(peer.namespace) | pods)
    return _rule(targets, [peer.port] if peer.port else [])


def _namespace(name: str) -> Json:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


def _rule(targets: list[Json], ports: list[int | str]) -> Json:
    return {"to": targets} | (
        {"ports": [{"protocol": "TCP", "port": port} for port in ports]} if ports else {}
    )
