"""A Pod's volumes. Asking for a mount declares its volume, so none is declared twice or in vain."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from proctor.api.base import Json
from proctor.api.locations import Storage
from proctor.controller.names import volume_name
from proctor.controller.secrets import secret_keys
from proctor.inside import paths


class Volumes:
    def __init__(self) -> None:
        self._sources: dict[str, Json] = {}

    def declared(self) -> list[Json]:
        return [{"name": name} | source for name, source in self._sources.items()]

    def scratch(self, name: str, path: Path | str, *, read_only: bool = False) -> Json:
        return self._mount(name, {"emptyDir": {}}, path, read_only)

    def shared_memory(self) -> Json:
        # It counts towards the task's memory limit, which is thus its size.
        return self._mount("shm", {"emptyDir": {"medium": "Memory"}}, "/dev/shm", False)

    def claim(self, claim_name: str, path: Path, sub_path: str = "", *, read_only: bool) -> Json:
        source = {"persistentVolumeClaim": {"claimName": claim_name}}
        mount = self._mount(volume_name("claim", claim_name), source, path, read_only)
        return mount | ({"subPath": sub_path} if sub_path not in ("", ".") else {})

    def secrets(self, container: str, *parts: object) -> list[Json]:
        """Mounts just the Secret keys that these parts of a spec name."""
        keys = defaultdict(set)
        for reference in secret_keys(*parts):
            keys[reference.name].add(reference.key)
        return [
            self._mount(
                volume_name(f"secret-{container}", name),
                {
                    "secret": {
                        "secretName": name,
                        "items": [{"key": key, "path": key} for key in sorted(keys[name])],
                    }
                },
                paths.SECRETS / name,
                True,
            )
            for name in sorted(keys)
        ]

    def storage(self, storage: Storage, folders: Iterable[str], *, read_only: bool) -> list[Json]:
        """Mounts just these folders of a storage volume. A bucket has nothing to mount."""
        if not (volume := storage.persistent_volume_claim):
            return []
        return [
            self.claim(
                volume.claim_name,
                paths.STORAGE / folder,
                str(PurePosixPath(volume.path, folder)),
                read_only=read_only,
            )
            for folder in dict.fromkeys(folders)
        ]

    def _mount(self, name: str, source: Json, path: Path | str, read_only: bool) -> Json:
        self._sources[name] = source
        return {"name": name, "mountPath": str(path)} | ({"readOnly": True} if read_only else {})
