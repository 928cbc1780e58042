"""Loads built images into the node, sending only the layers that it lacks."""

import json
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from hack.cluster import builder, node
from hack.cluster.cache import locked
from hack.cluster.paths import CACHE, STATE

_LAYOUT = CACHE / "oci-layout"
_CTR = ["ctr", "--namespace=k8s.io"]


def build_and_load(name: str, context: Path, dockerfile: Path | None = None) -> str:
    """Build an image and load it under `name`, redoing only what changed. Returns its id."""
    node.running()  # Say so before a long build.
    image_id = builder.build(name, context, dockerfile)
    load(name, image_id)
    return image_id


def load(name: str, image_id: str) -> None:
    target = node.running()
    manifest = export(image_id)
    full_name = builder.full_name(name)
    with locked(STATE / "import.lock"):
        loaded = target.run(*_CTR, "images", "list", f"name=={full_name}")
        if manifest["digest"] in loaded:
            return
        present = set(target.run(*_CTR, "content", "list", "--quiet").split())
        missing = [digest for digest in _digests(manifest) if digest not in present]
        named = manifest | {"annotations": {"io.containerd.image.name": full_name}}
        index = {"schemaVersion": 2, "manifests": [named]}
        with tempfile.TemporaryDirectory(dir=STATE) as scratch:
            target.run(*_CTR, "images", "import", _archive(Path(scratch), index, missing))


def export(image_id: str) -> dict[str, Any]:
    """Put the image's blobs in the cache, where each is kept once, and return its manifest's descriptor."""
    with locked(CACHE / "locks/oci-layout"):
        if image_id not in _exported():
            destination = f"oci:{_LAYOUT}:{image_id}"
            builder.buildah(
                "push", "--disable-compression", builder.signature_policy(), image_id, destination
            )
        return _exported()[image_id]


def _exported() -> dict[str, dict[str, Any]]:
    index = _LAYOUT / "index.json"
    manifests = json.loads(index.read_text())["manifests"] if index.exists() else []
    return {entry["annotations"]["org.opencontainers.image.ref.name"]: entry for entry in manifests}


def _digests(descriptor: dict[str, Any]) -> set[str]:
    manifest = json.loads((_LAYOUT / _blob(descriptor["digest"])).read_text())
    return {part["digest"] for part in (descriptor, manifest["config"], *manifest["layers"])}


def _archive(folder: Path, index: dict[str, Any], digests: list[str]) -> Path:
    (folder / "index.json").write_text(json.dumps(index))
    with tarfile.open(folder / "image.tar", "w") as archive:
        archive.add(folder / "index.json", "index.json")
        for member in ("oci-layout", *map(_blob, digests)):
            archive.add(_LAYOUT / member, member)
    return folder / "image.tar"


def _blob(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"
