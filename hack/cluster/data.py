"""The folder .local/data, which claims serve to Pods."""

from typing import Any

from hack.cluster.paths import DATA, ROOT
from hack.cluster.shell import run


def claim_manifests(namespace: str, name: str = "data") -> list[dict[str, Any]]:
    """A volume and its claim, which serve .local/data in a namespace. Deleting them keeps the files."""
    volume_name = f"{namespace}.{name}"
    size = {"storage": "100Gi"}
    common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume = {
        "capacity": size,
        "hostPath": {"path": str(DATA), "type": "Directory"},
        "claimRef": {"namespace": namespace, "name": name},
        "persistentVolumeReclaimPolicy": "Retain",
    }
    claim = {"volumeName": volume_name, "resources": {"requests": size}}
    return [
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": volume_name},
            "spec": common | volume,
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "namespace": namespace},
            "spec": common | claim,
        },
    ]


def prepare() -> None:
    """Make the folder, writable by Pods of any user, with a current copy of the examples."""
    DATA.mkdir(parents=True, exist_ok=True)
    DATA.chmod(0o777)
    if (ROOT / "examples").is_dir():
        # Unlike a fresh copy, this leaves unchanged files in place for the Pods that are reading them.
        options = ["--recursive", "--links", "--perms", "--checksum", "--delete", "--exclude=__pycache__"]
        run("rsync", *options, ROOT / "examples", DATA)
