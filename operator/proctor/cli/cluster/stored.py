"""Copies stored files to this machine: straight from S3, or else through a reader Pod."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from proctor.api.locations import S3
from proctor.cli.cluster import reader_pod
from proctor.cli.cluster.connection import Cluster
from proctor.cli.output.data import warn
from proctor.errors import ProctorError
from proctor.kube.resources import Run
from proctor.reasons import Reason
from proctor.storage.store import Store


def fetch(cluster: Cluster, run: Run, wanted: Mapping[str, Path], scratch: Path) -> None:
    """Copies each stored file or folder that exists to its place, on the same disk as `scratch`."""
    if not wanted:
        return
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        arrivals, paths, bucket = Path(name), list(wanted), run.binding.benchmark.storage.s3
        if not (bucket and _has_aws_credentials() and _download(bucket, paths, arrivals)):
            reader_pod.read(cluster, run, paths, arrivals)
        for number, target in enumerate(wanted.values()):
            if (arrival := arrivals / str(number)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                arrival.rename(target)


def _has_aws_credentials() -> bool:
    import botocore.exceptions
    import botocore.session

    try:
        providers = botocore.session.Session().get_component("credential_provider")
        providers.remove("iam-role")  # away from EC2, asking the instance metadata service only wastes time
        return providers.load_credentials() is not None
    except botocore.exceptions.BotoCoreError:
        return False


def _download(bucket: S3, paths: list[str], into: Path) -> bool:
    store = Store.as_user(bucket)
    try:
        for number, path in enumerate(paths):
            target = into / str(number)
            store.download(path, target)
            if not target.exists() and store.exists(path):
                with store.open(path, "rb") as source, target.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    except ProctorError as error:
        if error.reason != Reason.STORAGE_UNAVAILABLE:
            raise
        warn(f"reading through a Pod, since your AWS credentials fail: {error}")
        return False
    return True
