"""What a failed request says: of the request, or of the endpoint."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from proctor.api.base import Json
from proctor.gateway.provider import Provider, Route

_MAX_MESSAGE = 400

# Providers give these under 400, 429, 500 or even 200, so their words come before the status.
_TOO_LONG = re.compile(
    rb"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length"
    rb"|input token count.{0,40}exceeds",
    re.I,
)
_OUTPUT_LIMIT = re.compile(rb"max_(completion_|output_)?tokens\W* is too large", re.I)  # and not the prompt
_BAD_KEY = re.compile(rb"api[ _]key[ _](not valid|invalid)|(incorrect|invalid)[ _]api[ _]key", re.I)
_NO_CREDIT_OR_MODEL = re.compile(
    rb"insufficient[ _](quota|balance|credit|funds)|credit balance|billing_(error|hard_limit|not_active)"
    rb"|budget_exceeded|api usage limits|model_not_found|invalid model|not a valid model",
    re.I,
)
_BUSY = re.compile(rb"overloaded|rate[ _]limit|slow[ _]down", re.I)
_BAD_REQUEST = re.compile(r"invalid|unsupported|content_(filter|policy)")


class FailureKind(Enum):
    TOO_LONG = auto()  # for the model's context, which is the agent's to mend
    REJECTED = auto()  # the endpoint works, and does not take this request
    KEY_REJECTED = auto()
    NOT_FOUND = auto()
    BUSY = auto()
    BROKEN = auto()
    SILENT = auto()

    @property
    def may_pass(self) -> bool:
        return self not in (FailureKind.TOO_LONG, FailureKind.REJECTED)


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str  # with secrets masked
    retry_after: float | None = None


def is_model_answer(status: int, content_type: str) -> bool:
    # A wrong baseURL often leads to a web page that says 200 to everything.
    return status // 100 == 2 and content_type != "text/html"


def of_answer(
    provider: Provider, route: Route, status: int, headers: Mapping[str, str], body: bytes
) -> Failure:
    """For an answer that is no model's, by its status or its type."""
    return Failure(_kind(status, body), _told(provider, route, status, body), _retry_after(headers))


def of_error_in_answer(provider: Provider, route: Route, document: bytes) -> Failure:
    """A router says 200 before it has asked the model, and so does any server that streams."""
    error = error_in(document)
    code = str(error.get("code"))
    if code.isdecimal() and len(code) == 3 and code >= "400":
        status = int(code)
    else:
        status = 400 if _BAD_REQUEST.search(f"{code} {error.get('type')}") else 500
    return Failure(_kind(status, document), _told(provider, route, 200, document))


def of_connection(provider: Provider, route: Route, cause: object) -> Failure:
    words = str(cause) or type(cause).__name__
    return Failure(FailureKind.BROKEN, _brief(provider, f"{provider.url(route)} cannot be reached: {words}"))


def error_in(document: bytes) -> Json:
    """The error object of a whole answer or an event, in any of the protocols."""
    try:
        found = json.loads(document)
        choice = (found.get("choices") or [{}])[0]
        error = found.get("error") or (found.get("response") or choice).get("error")
        error = error or (found if found.get("type") == "error" else {})
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        return {}
    return error if isinstance(error, dict) else {"message": str(error)}


def _kind(status: int, body: bytes) -> FailureKind:
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(body)):
        return FailureKind.KEY_REJECTED
    if status < 400 or status in (404, 405, 410, 501):
        return FailureKind.NOT_FOUND
    if status != 429 and _TOO_LONG.search(body) and not _OUTPUT_LIMIT.search(body):
        return FailureKind.TOO_LONG
    if status in (402, 407, 408) or _NO_CREDIT_OR_MODEL.search(body):
        return FailureKind.BROKEN
    if status in (429, 503, 529) or (status >= 500 and _BUSY.search(body)):
        return FailureKind.BUSY
    return FailureKind.BROKEN if status >= 500 else FailureKind.REJECTED


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return None


def _told(provider: Provider, route: Route, status: int, body: bytes) -> str:
    words = error_in(body).get("message") or body.decode(errors="replace")
    return _brief(provider, f"{provider.url(route)} answered {status}: {words}")


def _brief(provider: Provider, message: str) -> str:
    return " ".join(provider.mask.text(message).split())[:_MAX_MESSAGE]
