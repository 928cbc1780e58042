"""A real Kubernetes control plane: etcd, API server, controller manager and scheduler."""

import json
import shutil
import socket
import ssl
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Self

from hack.cluster.credentials import Credentials
from hack.cluster.daemons import Daemons
from hack.cluster.paths import BIN
from hack.cluster.shell import ClusterError

LOOPBACK = "127.0.0.1"
SERVICE_RANGE = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"


class ControlPlane:
    """An empty control plane on free ports, for as long as the `with` block or the calling thread lasts.

    It needs no root and has no kubelet. Nothing watches over Nodes, so a test may create them as plain
    objects and write the statuses of their Pods.
    """

    def __init__(
        self, state_dir: Path, address: str = LOOPBACK, default_limits: bool = False, watch_cache: bool = True
    ) -> None:
        """`default_limits` leaves the controllers and the scheduler at Kubernetes' own request rates."""
        state_dir.mkdir(parents=True, exist_ok=True)
        self.kubeconfig = state_dir / "kubeconfig"
        self.credentials = Credentials.create(state_dir, [address, API_SERVICE_ADDRESS])
        self.daemons = Daemons(state_dir)
        self._etcd_data = state_dir / "etcd"
        self._address = address
        self._default_limits = default_limits
        self._port, self._etcd_port, self._etcd_peer_port = _free_ports(3)
        self._watch_cache = watch_cache
        self.url = f"https://{address}:{self._port}"

    def __enter__(self) -> Self:
        if not (BIN / "kube-apiserver").exists():
            raise ClusterError(f"Kubernetes is not in {BIN}. Run `make tools`.")
        self.credentials.write_kubeconfig(self.kubeconfig, self.url)
        with ExitStack() as on_failure:
            on_failure.callback(self.daemons.stop)
            self._start_etcd()
            self._start_api_server()
            self.daemons.wait_for("the API server", lambda: self.serves("/readyz"))
            self._start_controllers()
            account = "/api/v1/namespaces/default/serviceaccounts/default"
            self.daemons.wait_for("the controller manager", lambda: self.serves(account))
            on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self.daemons.stop()

    def serves(self, path: str) -> bool:
        """Whether the API server answers a GET of this path with success."""
        tls = ssl.create_default_context(cafile=self.credentials.authority)
        tls.load_cert_chain(self.credentials.certificate, self.credentials.key)
        try:
            with closing(HTTPSConnection(self._address, self._port, context=tls, timeout=5)) as connection:
                connection.request("GET", path)
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False

    def restart_api_server(self) -> None:
        self.daemons.kill("kube-apiserver")
        self._start_api_server()
        self.daemons.wait_for("the API server", lambda: self.serves("/readyz"))

    def compact_etcd(self) -> None:
        """Drops all history, so that no watch can go on from an earlier version."""
        revision = self._ask_etcd("range", {"key": "AA=="})["header"]["revision"]
        self._ask_etcd("compaction", {"revision": revision})

    def _ask_etcd(self, verb: str, request: dict[str, str]) -> Any:
        with closing(HTTPConnection(LOOPBACK, self._etcd_port, timeout=30)) as connection:
            connection.request("POST", f"/v3/kv/{verb}", json.dumps(request))
            return json.load(connection.getresponse())

    def _start_etcd(self) -> None:
        shutil.rmtree(self._etcd_data, ignore_errors=True)
        url = f"http://{LOOPBACK}:{self._etcd_port}"
        flags = {
            "data-dir": self._etcd_data,
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": f"http://{LOOPBACK}:{self._etcd_peer_port}",
            "unsafe-no-fsync": "true",
            "quota-backend-bytes": 8 << 30,  # the benchmarks write gigabytes between two compactions
            # A lone member waits out an election before it serves.
            "heartbeat-interval": 20,
            "election-timeout": 100,
            # This etcd cannot be asked for progress, and without it watches fail as "too large".
            "experimental-watch-progress-notify-interval": "250ms",
        }
        self.daemons.start("etcd", flags)
        self.daemons.wait_for("etcd", lambda: _accepts_connections(self._etcd_port))

    def _start_api_server(self) -> None:
        flags = {
            "etcd-servers": f"http://{LOOPBACK}:{self._etcd_port}",
            "bind-address": self._address,
            "advertise-address": self._address,
            "secure-port": self._port,
            "service-cluster-ip-range": SERVICE_RANGE,
            "watch-cache": str(self._watch_cache).lower(),
            "authorization-mode": "RBAC",
            "client-ca-file": self.credentials.authority,
            "tls-cert-file": self.credentials.certificate,
            "tls-private-key-file": self.credentials.key,
            "kubelet-client-certificate": self.credentials.certificate,
            "kubelet-client-key": self.credentials.key,
            "kubelet-preferred-address-types": "InternalIP",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self.credentials.service_account_key,
            "service-account-signing-key-file": self.credentials.service_account_key,
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",  # as OpenShift does
            # It taints new Nodes as not ready, and only the node lifecycle controller would undo that.
            "disable-admission-plugins": "TaintNodesByCondition",
        }
        if self._address == LOOPBACK:
            flags["endpoint-reconciler-type"] = "none"  # Endpoints may not hold a loopback address.
        self.daemons.start("kube-apiserver", flags)

    def _start_controllers(self) -> None:
        common = {
            "kubeconfig": self.kubeconfig,
            "leader-elect": "false",
            "secure-port": 0,
        }
        controllers = {
            "controllers": "*,-node-lifecycle-controller",
            "root-ca-file": self.credentials.authority,
            "service-account-private-key-file": self.credentials.service_account_key,
            "flex-volume-plugin-dir": self.kubeconfig.parent / "volume-plugins",
            "pvclaimbinder-sync-period": "1s",
        }
        if not self._default_limits:
            common |= {"kube-api-qps": 500, "kube-api-burst": 1000}
            controllers |= {"concurrent-job-syncs": 20}
        self.daemons.start("kube-controller-manager", common | controllers)
        self.daemons.start("kube-scheduler", common)


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)
        ]


def _accepts_connections(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
