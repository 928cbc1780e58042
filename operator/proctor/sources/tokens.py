"""A source's access token."""

from pathlib import Path

from proctor.api.common import SecretSource
from proctor.errors import ProctorError
from proctor.reasons import Reason
from proctor.storage.secrets import read_secret


def read_token(source: SecretSource | None, secrets: Path) -> str:
    """Empty if the source names none."""
    token = read_secret(source, secrets).strip() if source else ""
    # An HTTP client would refuse such a token with an error that shows it.
    if not (token.isascii() and token.isprintable()):
        raise ProctorError(
            Reason.SOURCE_DENIED, "the Secret in tokenFrom must hold the token alone, on one line"
        )
    return token


def one_line_without(token: str, message: str) -> str:
    return " ".join((message.replace(token, "[masked]") if token else message).split())
