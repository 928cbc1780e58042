"""`proctor seal`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from proctor.cli.output.data import warn
from proctor.cli.output.text import counted
from proctor.errors import UserError
from proctor.sealing.sealed_secret import Address, Scope, sealed_secret

SEALED_SECRET_FILE = "sealed-secret.yaml"


def seal(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A task, or with --out a suite of tasks.")],
    out: Annotated[Path | None, typer.Option(help="Where a suite's solve/ and reference/ are made.")] = None,
    name: Annotated[str | None, typer.Option(help="The Secret that gets a fresh random password.")] = None,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Its namespace.")] = None,
    scope: Annotated[Scope, typer.Option(help="Where the SealedSecret can be unsealed.")] = Scope.STRICT,
    cert: Annotated[
        str | None,
        typer.Option(help="The controller's certificate: a file or URL. By default it is fetched."),
    ] = None,
    controller_name: Annotated[
        str, typer.Option(help="The Service to fetch it from.")
    ] = "sealed-secrets-controller",
    controller_namespace: Annotated[str, typer.Option(help="That Service's namespace.")] = "kube-system",
    context: Annotated[str | None, typer.Option(help="The kubeconfig context to fetch it with.")] = None,
    kubeconfig: Annotated[Path | None, typer.Option(help="The kubeconfig file to fetch it with.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the output of an earlier sealing.")] = False,
) -> None:
    """Seal a task's tests/ as verifier.fcref, or a whole suite as two datasets.

    With --out, --namespace and --name the password is a fresh random one, kept only in sealed-secret.yaml.
    Otherwise it is FRONTIER_REFERENCE_PASSWORD, or else the published one.
    """
    import secrets

    from proctor.sealing import certificate, fcref

    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    if (name, namespace, cert, scope) == (None, None, None, Scope.STRICT):
        password = fcref.configured_password()
        if out:
            _seal_suite(folder, out, password, None, force)
        else:
            _seal_task(folder, password, force)
        if password == fcref.PUBLISHED_PASSWORD:
            warn("the published password was used, so anyone can unseal this")
        return
    if not (out and name and namespace):
        raise UserError("a SealedSecret needs all of --out, --namespace and --name")
    address, password = Address(namespace, name, scope), secrets.token_urlsafe(32)
    if cert is None:
        from proctor.cli.cluster.connection import connect
        from proctor.cli.cluster.sealed_secrets import fetch_certificate

        with connect(controller_namespace, context, kubeconfig) as cluster:
            pem = fetch_certificate(cluster, controller_name)
        key = certificate.public_key(pem, f"Service {controller_namespace}/{controller_name}")
    else:
        key = certificate.read_key(cert)
    _seal_suite(folder, out, password, sealed_secret({"password": password}, address, key), force)
    print(f"Apply {out / SEALED_SECRET_FILE}, and give the Benchmark")
    print(f"  verifiers.passwordFrom: {{secretKeyRef: {{name: {name}, key: password}}}}")


def _seal_task(task: Path, password: str, force: bool) -> None:
    from proctor.sealing import fcref
    from proctor.storage.atomic import adding_to

    if not (task / "tests").is_dir():
        raise UserError(f"{task} has no tests folder; to seal a suite of tasks, give --out")
    with adding_to(task, force) as made:
        fcref.seal(task, made / fcref.ARCHIVE_NAME, password)
    print(f"Sealed {task / 'tests'} as {task / fcref.ARCHIVE_NAME}")


def _seal_suite(suite: Path, out: Path, password: str, manifest: dict[str, Any] | None, force: bool) -> None:
    import yaml

    from proctor.benchmarks.frontier_challenge.publish import find_tasks, publish, suite_name
    from proctor.sealing import fcref
    from proctor.storage.atomic import adding_to

    if manifest is None and (out / SEALED_SECRET_FILE).exists():
        raise UserError(
            f"{out} has a {SEALED_SECRET_FILE}; give --namespace and --name to keep the suite private",
        )
    if any(suite.resolve().is_relative_to((out / part).resolve()) for part in ("solve", "reference")):
        raise UserError(f"the output in {out} would replace {suite} itself; choose another --out")
    tasks = find_tasks(suite)
    with adding_to(out, force) as made:
        publish(suite_name(suite), tasks, made, lambda task, archive: fcref.seal(task, archive, password))
        if manifest:
            (made / SEALED_SECRET_FILE).write_text(yaml.safe_dump(manifest, sort_keys=False))
    print(f"Sealed {counted(len(tasks), 'task')} into {out / 'solve'} and {out / 'reference'}")
