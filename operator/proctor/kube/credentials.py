"""One set of credentials, for our own requests and for kopf's watches."""

import os
from datetime import UTC, datetime, timedelta

import kopf
from kubernetes.aio import config
from kubernetes.aio.client import Configuration

# Service-account tokens rotate on disk. When kopf's copy expires it logs in again, and gets the current one.
_LIFETIME = timedelta(minutes=10)


async def load_configuration() -> Configuration:
    # As in kopf's watches. Looking for a proxy and a .netrc would take two threads for each request.
    configuration = Configuration(client_session_kwargs={"trust_env": False})
    await _read_into(configuration)
    return configuration


async def _read_into(configuration: Configuration) -> None:
    if "KUBECONFIG" in os.environ:
        await config.load_kube_config(client_configuration=configuration, persist_config=False)
    else:
        config.load_incluster_config(configuration)


async def connection_info(configuration: Configuration) -> kopf.ConnectionInfo:
    # kopf also comes here after a 401, and gives up if it gets the same token. So the file is read now.
    await _read_into(configuration)
    bearer = (await configuration.auth_settings()).get("BearerToken")
    return kopf.ConnectionInfo(
        server=configuration.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        token=(bearer["value"] or "").split()[-1] if bearer else None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
        expiration=datetime.now(UTC) + _LIFETIME,
    )
