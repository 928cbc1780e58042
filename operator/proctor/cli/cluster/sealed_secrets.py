"""The certificate of a cluster's Sealed Secrets controller, through the API server's service proxy."""

from proctor.cli.cluster.connection import Cluster
from proctor.errors import UserError
from proctor.kube.client import SERVICES


def fetch_certificate(cluster: Cluster, name: str) -> bytes:
    if not (service := cluster.get(SERVICES, name)):
        raise UserError(
            f"there is no Service {name} in namespace {cluster.namespace}; give --cert,"
            " or check --controller-name (sealed-secrets in its Helm chart) and --controller-namespace",
        )
    port = service["spec"].get("ports", [{}])[0].get("name", "")
    path = SERVICES.path(cluster.namespace, f"http:{name}:{port}", "proxy/v1/cert.pem")
    return b"".join(cluster.stream(cluster.client.chunks(path)))
