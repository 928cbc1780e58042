"""Secret values, as a container that mounts them reads them."""

from pathlib import Path

from proctor.api.common import SecretSource
from proctor.inside import paths


def secret_path(source: SecretSource, root: Path = paths.SECRETS) -> Path:
    return root / source.secret_key_ref.name / source.secret_key_ref.key


def read_secret(source: SecretSource, root: Path = paths.SECRETS) -> str:
    # `echo` and most editors end a value with a line break that its author never meant.
    return secret_path(source, root).read_text(encoding="utf-8-sig").rstrip("\r\n")
