"""Makes every check, and shows the worst findings first."""

from proctor.cli.cluster.connection import Cluster, ForbiddenError, NotFoundError
from proctor.cli.doctor import (
    CheckResult,
    Severity,
    admission,
    dependencies,
    installation,
    network,
    workloads,
)
from proctor.cli.output import print_csv, print_json
from proctor.cli.terminal import line, show

_STYLES = {"problem": "bold red", "warning": "yellow", "unknown": "dim", "ok": "green"}
_CHECKS = {
    "CRDs": installation.crds,
    "operator": installation.operator,
    "namespace": installation.namespace,
    "permissions": installation.permissions,
    "storage": dependencies.storage,
    "Secrets": dependencies.secrets,
    "GPUs": dependencies.gpus,
    "network": network.enforcement,
    "NetworkPolicies": network.other_policies,
    "LimitRanges": admission.limits,
    "queues": admission.queues,
    "manifests": workloads.manifests,
    "Benchmarks": workloads.indexing,
    "runs": workloads.runs,
}


def run_checks(cluster: Cluster, output: str) -> bool:
    """False if there is a problem."""
    findings: list[CheckResult] = []
    for name, check in _CHECKS.items():
        try:
            findings += check(cluster)
        except (ForbiddenError, NotFoundError) as error:  # no failure, and it must not stop the others
            findings.append(
                CheckResult(Severity.UNKNOWN, name, f"not checked: {error.message.partition(';')[0]}")
            )
    findings.sort(key=lambda finding: list(Severity).index(finding.verdict))
    if output == "json":
        print_json([vars(finding) for finding in findings])
    elif output == "csv":
        print_csv(["verdict", "check", "message", "cure"], map(vars, findings))
    else:
        for finding in findings:
            verdict = (f"{finding.verdict:<8}", _STYLES[finding.verdict])
            cure = [line((f"        {finding.cure}", "cyan"))] if finding.cure else []
            show([line(verdict, (f"{finding.check}: ", "bold"), finding.message), *cure])
    return findings[0].verdict is not Severity.PROBLEM
