"""Which Secret keys a part of a spec names. The operator mounts them and never reads them."""

from collections.abc import Iterator

from proctor.api.base import Model
from proctor.api.common import SecretKey


def secret_keys(*parts: object) -> Iterator[SecretKey]:
    for part in parts:
        if isinstance(part, SecretKey):
            yield part
        elif isinstance(part, Model):
            yield from secret_keys(*(value for _, value in part))
        elif isinstance(part, list):
            yield from secret_keys(*part)
