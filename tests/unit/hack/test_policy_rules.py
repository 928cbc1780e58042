"""The local cluster's NetworkPolicy controller, on the cases that Kubernetes' specification spells out."""

from ipaddress import ip_address, ip_network

import pytest

from hack.cluster.policy_rules import CHAIN, Endpoint, ruleset

WEB = Endpoint("10.0.0.2", "a", {"app": "web"}, [{"name": "http", "containerPort": 80, "protocol": "TCP"}])
DB, STRANGER = Endpoint("10.0.0.3", "a", {"app": "db"}), Endpoint("10.0.0.4", "b", {"app": "web"})
NAMESPACES = {"a": {}, "b": {"team": "b"}}
OUTSIDE = "192.0.2.9"
IS_WEB, IN_B = (
    {"podSelector": {"matchLabels": {"app": "web"}}},
    {"namespaceSelector": {"matchLabels": {"team": "b"}}},
)


def policy(app, direction, *rules):
    spec = {
        "podSelector": {"matchLabels": {"app": app}},
        "policyTypes": [direction],
        direction.lower(): rules,
    }
    return {"metadata": {"namespace": "a"}, "spec": spec}


def passes(policies, source, target, port=80):
    """Walks the two chains with a new TCP connection."""

    def matches(rule):
        ports = list(map(int, rule.get("--dport", "1:65535").split(":")))
        ends = (
            ip_address(end) in ip_network(rule.get(flag, end))
            for flag, end in (("-s", source), ("-d", target))
        )
        return all(ends) and rule.get("-p", "tcp") == "tcp" and ports[0] <= port <= ports[-1]

    lines = [
        line.split()
        for line in ruleset([WEB, DB, STRANGER], NAMESPACES, policies, "10.0.0.0/24").splitlines()
    ]
    rules = [dict(zip(words[::2], words[1::2], strict=True)) for words in lines if words[0] == "-A"]
    verdicts = (
        next(
            (rule["-j"] for rule in rules if rule["-A"] == f"{CHAIN}-{direction}" and matches(rule)), "RETURN"
        )
        for direction in ("Egress", "Ingress")
    )
    return "DROP" not in verdicts


@pytest.mark.parametrize(
    ("rules", "reached"),
    [
        ([], []),
        ([{}], [WEB.address, STRANGER.address, OUTSIDE]),
        ([{"to": [IS_WEB]}], [WEB.address]),
        ([{"to": [IS_WEB, IN_B]}], [WEB.address, STRANGER.address]),
        ([{"to": [IS_WEB | IN_B]}], [STRANGER.address]),
        ([{"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}}]}], [OUTSIDE]),
        ([{"ports": [{"port": "http"}]}], [WEB.address]),
        ([{"ports": [{"port": 80, "protocol": "UDP"}, {"port": 81}]}], []),
        ([{"to": [IN_B], "ports": [{"port": 70, "endPort": 90}]}], [STRANGER.address]),
    ],
)
def test_a_selected_pod_reaches_only_what_a_rule_allows(rules, reached):
    policies = [policy("db", "Egress", *rules)]
    assert [
        each for each in (WEB.address, STRANGER.address, OUTSIDE) if passes(policies, DB.address, each)
    ] == reached
    assert passes(policies, WEB.address, DB.address)


def test_policies_add_up_and_both_ends_must_agree():
    out, shut = policy("db", "Egress", {}), policy("web", "Ingress")
    assert passes([out, policy("db", "Egress")], DB.address, WEB.address)
    assert not passes([out, shut], DB.address, WEB.address)
    assert passes([out, shut], DB.address, STRANGER.address)  # a policy selects only in its own namespace
