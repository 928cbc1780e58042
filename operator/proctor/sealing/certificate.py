"""The public key of a cluster's Sealed Secrets controller."""

import urllib.request
from datetime import UTC, datetime
from http.client import HTTPException
from pathlib import Path
from typing import Any, cast

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

from proctor.errors import ProctorError

_MAX_BYTES = 1 << 20
_TIMEOUT_SECONDS = 20


def read_key(location: str) -> RSAPublicKey:
    """From a PEM certificate in a file or at a URL."""
    try:
        with (
            urllib.request.urlopen(location, timeout=_TIMEOUT_SECONDS)
            if location.startswith(("http://", "https://"))
            else Path(location).open("rb")
        ) as source:
            return _public_key(source.read(_MAX_BYTES), location)
    except (OSError, HTTPException, ValueError) as error:
        raise ProctorError("NoCertificate", f"cannot read the certificate {location}: {error}") from error


def fetch_key(name: str, namespace: str, kubeconfig: dict[str, Any]) -> RSAPublicKey:
    """From the controller itself, through the API server's service proxy."""
    import kubernetes
    import urllib3

    controller = f"the Sealed Secrets controller {namespace}/{name}"
    try:
        with kubernetes.config.new_client_from_config_dict(kubeconfig, persist_config=False) as client:
            core = kubernetes.client.CoreV1Api(client)
            service = core.read_namespaced_service(name, namespace, _request_timeout=_TIMEOUT_SECONDS)
            port = service.spec.ports[0].name if service.spec and service.spec.ports else None
            # Unread, because the client refuses to decode a PEM file's content type.
            response = core.connect_get_namespaced_service_proxy_with_path(
                f"http:{name}:{port or ''}",
                namespace,
                "v1/cert.pem",
                _preload_content=False,
                _request_timeout=_TIMEOUT_SECONDS,
            )
            pem = cast(urllib3.HTTPResponse, response).read(_MAX_BYTES)
    except kubernetes.client.ApiException as error:
        raise ProctorError(
            "NoCertificate",
            f"cannot get the certificate of {controller}: {error.status} {error.reason}; give --cert,"
            " or check --controller-name (sealed-secrets in its Helm chart) and --controller-namespace",
        ) from error
    except (kubernetes.config.ConfigException, urllib3.exceptions.HTTPError) as error:
        raise ProctorError(
            "NoCertificate",
            f"cannot reach the cluster: {error}; check --kubeconfig and --context, or give --cert",
        ) from error
    return _public_key(pem, controller)


def _public_key(pem: bytes, origin: str) -> RSAPublicKey:
    cure = "`kubeseal --fetch-cert` prints the controller's current one"
    try:
        certificate = x509.load_pem_x509_certificates(pem)[0]
    except ValueError as error:
        raise ProctorError("InvalidCertificate", f"{origin} has no PEM certificate; {cure}") from error
    if (expiry := certificate.not_valid_after_utc) < datetime.now(UTC):
        raise ProctorError(
            "InvalidCertificate", f"the certificate of {origin} expired on {expiry:%F}; {cure}"
        )
    key = certificate.public_key()
    if not isinstance(key, RSAPublicKey):
        raise ProctorError("InvalidCertificate", f"the certificate of {origin} has no RSA key; {cure}")
    return key
