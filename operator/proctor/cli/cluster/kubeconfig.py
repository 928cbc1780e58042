"""Credentials and namespace, found where kubectl finds them."""

import os
from pathlib import Path

import yaml
from kubernetes.aio import config
from kubernetes.aio.client import Configuration

from proctor.errors import ProctorError

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


async def load(kubeconfig: Path | None, context: str | None) -> tuple[Configuration, str]:
    """The configuration, and the namespace that goes with it."""
    configuration = Configuration()
    files = str(kubeconfig or os.environ.get("KUBECONFIG") or Path("~/.kube/config").expanduser())
    if not any(Path(file).expanduser().is_file() for file in files.split(os.pathsep)):
        if kubeconfig or context or not _POD_NAMESPACE.exists():
            raise ProctorError(
                "NoCluster", f"there is no kubeconfig at {files}; set KUBECONFIG or --kubeconfig"
            )
        config.load_incluster_config(configuration)
        return configuration, _POD_NAMESPACE.read_text()
    try:
        loader = await config.load_kube_config(files, context, configuration, persist_config=False)
    except (config.ConfigException, yaml.YAMLError, TypeError, AttributeError) as error:
        raise ProctorError(
            "NoCluster", f"{files} cannot be used: {error}; see `kubectl config get-contexts`"
        ) from error
    return configuration, loader.current_context["context"].get("namespace") or "default"
