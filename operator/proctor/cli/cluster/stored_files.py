"""Copies stored files to this machine: straight from S3, or else through a short-lived reader Pod.

Both ways are needed: only a Pod can read a volume, and a user with a key to the bucket need not be given the
right to create Pods, which would open every Secret of the namespace.
"""

import io
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode

from proctor.api.base import Json
from proctor.api.locations import Storage
from proctor.api.plan import InventoryPlan, ReadPlan
from proctor.api.stored_record import Inventory
from proctor.cli.cluster.connection import Cluster
from proctor.cli.output import warn
from proctor.errors import ProctorError, UserError
from proctor.kube.client import PODS
from proctor.kube.events import latest_warnings
from proctor.kube.namespace import NamespaceRules
from proctor.kube.pods import Pod
from proctor.reasons import Reason
from proctor.specs.namespace_rules import claims_of, fit
from proctor.specs.reader import READER, StorageAccess, folders_to_mount, reader_pod
from proctor.storage.archives import unpack
from proctor.storage.inventory import take_inventory
from proctor.storage.layout import RUNS_FOLDER, SUBMISSION_FILE, Area
from proctor.storage.store import Store
from proctor.storage.untrusted import Limits

T = TypeVar("T")
_START_SECONDS = 300
_MAX_FILES = 5_000_000
_STREAMS = [(stream, "true") for stream in ("stdin", "stdout", "stderr")]


def exec_path(container: str, program: str = "read") -> str:
    command = [("command", word) for word in ("python", "-m", f"proctor.steps.{program}")]
    return "exec?" + urlencode([("container", container), *command, *_STREAMS])


def fetch(
    cluster: Cluster,
    access: StorageAccess,
    wanted: Mapping[str, Path],
    scratch: Path,
    submission_bytes: int | None = None,
) -> None:
    """Copies each stored file or folder that exists to its place, on the same disk as `scratch`."""
    if not wanted:
        return
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        arrivals, storage = Path(name), access.storage
        plan = ReadPlan(storage=storage, paths=list(wanted), submission_bytes=submission_bytes)
        if not _directly(storage, lambda store: _download(store, plan, arrivals)):
            with _reader(cluster, reader_pod(access, folders_to_mount(plan.paths))) as pod:
                _receive(cluster, pod, READER, plan, arrivals)
        for number, target in enumerate(wanted.values()):
            if (arrival := arrivals / str(number)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                arrival.rename(target)


def inventory(
    cluster: Cluster, access: StorageAccess, with_sizes: bool = False, delete: Iterable[str] = ()
) -> Inventory:
    """What the storage holds, once the files of the runs with these UIDs are deleted."""
    plan = InventoryPlan(storage=access.storage, with_sizes=with_sizes, delete=list(delete))
    if found := _directly(access.storage, lambda store: take_inventory(plan, store)):
        return found
    folders = [RUNS_FOLDER, *(Area if with_sizes else ())]
    with _reader(cluster, reader_pod(access, folders, [RUNS_FOLDER] if plan.delete else [])) as pod:
        path, answer = PODS.path(cluster.namespace, pod, exec_path(READER, "inventory")), b""
        with closing(cluster.stream(cluster.client.execute(path, f"{plan.to_json()}\n".encode()))) as chunks:
            while not answer.endswith(b"\n"):
                answer += next(chunks)
    return Inventory.model_validate_json(answer)


def fetch_live_transcript(cluster: Cluster, pod: str, name: str, scratch: Path) -> Path:
    """From a task's Pod that is at work. The file is missing until there has been a request."""
    _receive(cluster, pod, "collect", ReadPlan(paths=[name]), scratch)
    return scratch / "0"


def _has_aws_credentials() -> bool:
    import botocore.exceptions
    import botocore.session

    try:
        providers = botocore.session.Session().get_component("credential_provider")
        providers.remove("iam-role")  # away from EC2, asking the instance metadata service only wastes time
        return providers.load_credentials() is not None
    except botocore.exceptions.BotoCoreError:
        return False


def _directly(storage: Storage, work: Callable[[Store], T]) -> T | None:
    """None if it takes a Pod."""
    if not (storage.s3 and _has_aws_credentials()):
        return None
    try:
        return work(Store.as_user(storage.s3))
    except ProctorError as error:
        if error.reason != Reason.STORAGE_UNAVAILABLE:
            raise
        warn(f"going through a Pod, since your AWS credentials fail: {error}")
        return None


def _download(store: Store, plan: ReadPlan, into: Path) -> bool:
    for number, path in enumerate(plan.paths):
        target = into / str(number)
        store.download(path, target)
        if not target.exists() and store.exists(path):
            with store.open(path, "rb") as source, target.open("wb") as copy:
                if plan.submission_bytes and path.endswith(f"/{SUBMISSION_FILE}"):
                    copy.write(source.read(plan.submission_bytes))
                else:
                    shutil.copyfileobj(source, copy)
    return True


@contextmanager
def _reader(cluster: Cluster, pod: Json) -> Iterator[str]:
    name, rules = pod["metadata"]["name"], NamespaceRules(cluster.client, cluster.namespace)
    fit(pod, cluster.ask(rules.limit_ranges), cluster.ask(lambda: rules.claims(claims_of(pod))))
    try:
        cluster.ask(lambda: cluster.client.create(PODS, pod))
        _await_start(cluster, name)
        yield name
    finally:
        with suppress(UserError):  # it may never have been made, and otherwise it has its deadline
            cluster.request("DELETE", PODS.path(cluster.namespace, name))


def _receive(cluster: Cluster, pod: str, container: str, plan: ReadPlan, into: Path) -> None:
    """Each path that exists arrives in `into`, named by its place in the list."""
    path = PODS.path(cluster.namespace, pod, exec_path(container))
    with closing(cluster.stream(cluster.client.execute(path, f"{plan.to_json()}\n".encode()))) as chunks:
        unpack(_Chunks(chunks), into, Limits(shutil.disk_usage(into).free, _MAX_FILES))  # type: ignore[arg-type]


def _await_start(cluster: Cluster, name: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while (pod := Pod.of(cluster.require(PODS, name))).phase != "Running":
        container = pod.container(READER)
        hopeless = pod.ended or container.reason not in ("", "ContainerCreating", "PodInitializing")
        if hopeless or time.monotonic() > deadline or "not found" in (pod.unschedulable or ""):
            cause = container.message or pod.unschedulable or pod.message or _latest_warning(cluster, pod)
            raise UserError(f"the Pod that reads the stored files did not start: {cause}")
        time.sleep(0.25)


def _latest_warning(cluster: Cluster, pod: Pod) -> str:
    warnings = cluster.ask(lambda: latest_warnings(cluster.client, cluster.namespace, {pod.uid}))
    return warnings.get(pod.uid) or "no Event says why"


class _Chunks:
    """Short reads, since the reader sends nothing more after the archive's end."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._current = io.BytesIO()

    def read(self, size: int) -> bytes:
        while not (data := self._current.read(size)):
            self._current = io.BytesIO(next(self._chunks))
        return data
