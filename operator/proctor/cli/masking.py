"""Masks the secrets that a run's manifests spell out. Those in Secrets never reach a stored file."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from proctor.api.result import ResultSpec
from proctor.cli.export_folder import manifest_of
from proctor.cli.record import RunRecord
from proctor.gateway.provider import MASK, Mask
from proctor.kube.resources import Run
from proctor.storage.atomic import replacing

_SHORTEST = 8  # a shorter value, such as "true", is masked in its own field alone
_CHUNK = 1 << 20
_WORDS = r"(?:key|token|secret|passw(?:or)?d|passphrase|credentials?|auth|authorization|cookie)"
_SECRET_NAME = re.compile(rf"{_WORDS}(?:[-_\d]|$)", re.IGNORECASE)
_SECRET_FLAG = re.compile(rf"--[-\w]{{0,64}}{_WORDS}", re.IGNORECASE)
_SECRET_IN_TEXT = re.compile(
    rf"""://[^/\s:@]*:([^/\s@]+)@|{_SECRET_FLAG.pattern}[= ]['"]?([^\s'"$][^\s'"]*)""", re.IGNORECASE
)
_SECRET_IN_QUERY = re.compile(rf"[?&][-\w]*(?:{_WORDS}|code|sig)=([^&]+)", re.IGNORECASE)
# The fields that hold a user's, an agent's or a provider's words. Ids, names and digests stay as they are.
_FREE_TEXT = {"agent", "parameters", "annotations", "message", "details"}
_NAMES = {"name", "run", "baseline"}


class SecretMask(Mask):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self._manifest = manifest_of(run)
        spec, binding = self._manifest["spec"], self._manifest["status"].get("binding")
        bound = [(binding or {}).get(part) for part in ("benchmark", "agent", "model")]
        for secret in _take([spec["agent"], spec.get("model"), spec.get("judge"), *bound]):
            self.add(secret)

    def hide_in_record(self, record: RunRecord) -> RunRecord:
        results = [ResultSpec.model_validate(self._masked(result.to_dict())) for result in record.results]
        return replace(record, run=Run.of(self._masked(self._manifest)), results=results)

    def hide_in_files(self, folder: Path) -> None:
        for file in list(folder.rglob("*")) if self._spellings else ():
            if file.is_file() and not file.is_symlink():
                self._hide_in_file(file)

    def _hide_in_file(self, file: Path) -> None:
        overlap, rest = max(len(self._spellings[0]), 1), b""
        with replacing(file) as partial, file.open("rb") as source, partial.open("wb") as target:
            while chunk := source.read(_CHUNK):
                data = self._hide(rest + chunk, _SHORTEST)
                target.write(data[:-overlap])
                rest = data[-overlap:]
            target.write(rest)
            shutil.copymode(file, partial)

    def _masked(self, value: Any, free: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                key: self._masked(item, key in _FREE_TEXT or (free and key not in _NAMES))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._masked(item, free) for item in value]
        return self._hide(value.encode(), _SHORTEST).decode() if free and isinstance(value, str) else value


def _take(value: Any, *, in_headers: bool = False) -> Iterator[str]:
    """Yields the secrets in a part of a manifest, and masks the fields that hold nothing else."""
    if isinstance(value, str):
        yield from (password or option for password, option in _SECRET_IN_TEXT.findall(value))
    elif isinstance(value, list):
        for number, (flag, item) in enumerate(pairwise(value), 1):
            if isinstance(flag, str) and isinstance(item, str) and _SECRET_FLAG.fullmatch(flag):
                yield item
                value[number] = MASK.decode()
        for item in value:
            yield from _take(item, in_headers=in_headers)
    elif isinstance(value, dict) and "secretKeyRef" not in value:
        for key, item in value.items():
            name = str(value.get("name")) if key == "value" else key
            if item and isinstance(item, str) and key != "name" and (in_headers or _SECRET_NAME.search(name)):
                yield item
                value[key] = MASK.decode()
            elif key == "baseURL":
                yield from _SECRET_IN_QUERY.findall(item)
                value[key] = _SECRET_IN_QUERY.sub(
                    lambda found: found[0].replace(found[1], MASK.decode()), item
                )
            else:
                yield from _take(item, in_headers=key.lower().endswith("headers"))
