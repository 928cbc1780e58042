"""Secret values, as a container that mounts them reads them."""

from pathlib import Path

from proctor.api.common import SecretSource
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.reasons import Reason


def secret_path(source: SecretSource, root: Path = paths.SECRETS) -> Path:
    return root / source.secret_key_ref.name / source.secret_key_ref.key


def read_secret(source: SecretSource, root: Path = paths.SECRETS) -> str:
    try:
        # `echo` and most editors end a value with a line break that its author never meant.
        return secret_path(source, root).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        holder = f"{source.secret_key_ref.key} in the Secret {source.secret_key_ref.name}"
        raise ProctorError(Reason.BAD_SECRET, f"{holder} is not UTF-8 text; save it as that") from None
