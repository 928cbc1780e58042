"""`proctor doctor`."""

from functools import partial

import typer

from proctor.cli.options import Context, Kubeconfig, Namespace, Output

_STYLES = {"problem": "bold red", "warning": "yellow", "unknown": "dim", "ok": "green"}


def doctor(
    output: Output = "table",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Check the installation and a namespace, and say how to mend them. Exits with 1 on a problem."""
    from proctor.cli.checkup import Verdict, guarded, installation, supplies, workloads
    from proctor.cli.cluster.connection import connect
    from proctor.cli.output import data, terminal

    checks = {
        "CRDs": installation.crds,
        "operator": installation.operator,
        "namespace": installation.namespace,
        "permissions": installation.permissions,
        "storage": supplies.storage,
        "Secrets": supplies.secrets,
        "GPUs": supplies.gpus,
        "manifests": workloads.manifests,
        "Benchmarks": workloads.indexing,
        "runs": workloads.runs,
    }
    with connect(namespace, context, kubeconfig) as cluster:
        findings = [
            found for name, check in checks.items() for found in guarded(name, partial(check, cluster))
        ]
    findings.sort(key=lambda finding: list(Verdict).index(finding.verdict))
    if output == "json":
        data.print_json([vars(finding) for finding in findings])
    elif output == "csv":
        data.print_csv(["verdict", "check", "message", "cure"], map(vars, findings))
    else:
        for finding in findings:
            verdict = (f"{finding.verdict:<8}", _STYLES[finding.verdict])
            cure = [terminal.line((f"        {finding.cure}", "cyan"))] if finding.cure else []
            terminal.show([terminal.line(verdict, (f"{finding.check}: ", "bold"), finding.message), *cure])
    raise typer.Exit(1 if findings[0].verdict is Verdict.PROBLEM else 0)
