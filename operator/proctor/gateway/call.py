"""An agent's request, rewritten for the endpoint.

Only the body's top level is parsed: as Python objects, JSON can take thirty times its own size.
"""

import itertools
from collections.abc import Mapping

import msgspec
from msgspec import Raw

from proctor.gateway.refusal import RefusalError
from proctor.gateway.routes import CHAT, Route

MAX_FIELDS = 256

# Other headers could choose another account, model or provider at a router.
_PASSED_HEADERS = ("accept", "user-agent", "anthropic-version", "anthropic-beta", "openai-beta")
_MODEL_FIELDS = ("model", "models", "fallbacks")
_CHECKED_FIELDS = ("background", "stream", "stream_options")
_NULL = Raw(b"null")


class Call:
    def __init__(
        self, route: Route, body: bytearray, headers: Mapping[str, str], query: Mapping[str, str], model: str
    ) -> None:
        self.route = route
        self.size = len(body)
        self.headers = {name: headers[name] for name in _PASSED_HEADERS if _is_plain(headers.get(name, ""))}
        self.query = {"beta": "true"} if query.get("beta") == "true" else {}
        self.hides_usage = False  # the gateway asked for a chunk that the agent does not expect
        self.added_options = False  # and an endpoint that refuses them would fail a sound request
        self._fields = _without_model(_fields_of(body, "the body")) | {"model": _raw(model)}
        if _is_on(self._fields.get("background", _NULL)):
            raise RefusalError(400, "background mode is not available, since its tokens cannot be counted")
        if route is CHAT and _is_on(self._fields.get("stream", _NULL)):
            self._ask_for_usage()

    def pieces(self) -> list[memoryview]:
        """The new body, as views of the old one."""
        return _pieces(self._fields)

    def stop_asking_for_usage(self) -> None:
        del self._fields["stream_options"]
        self.hides_usage = self.added_options = False

    def _ask_for_usage(self) -> None:
        given = self._fields.get("stream_options", _NULL)
        options = _fields_of(given, "stream_options") if _is_on(given) else {}
        self.added_options = not options
        self.hides_usage = not _is_on(options.get("include_usage", _NULL))
        options = {name: value for name, value in options.items() if name.casefold() != "include_usage"}
        self._fields["stream_options"] = Raw(b"".join(_pieces(options | {"include_usage": _raw(True)})))


class _Name(str):
    """A type that msgspec does not know, so that it calls back for each name."""


def _fields_of(document: bytearray | Raw, what: str) -> dict[str, Raw]:
    count = itertools.count(1)

    def admit(_: type, name: str) -> _Name:
        if next(count) > MAX_FIELDS or len(name) > MAX_FIELDS:
            raise RefusalError(400, f"{what} has over {MAX_FIELDS} fields, or a name longer than that")
        return _Name(name)

    try:
        fields = msgspec.json.decode(document, type=dict[_Name, Raw], dec_hook=admit)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise RefusalError(400, f"{what} must be an uncompressed JSON object: {error}") from error
    return {str(name): value for name, value in fields.items()}


def _without_model(fields: dict[str, Raw]) -> dict[str, Raw]:
    # Servers written in Go read "Model" as "model".
    return {
        name.casefold() if name.casefold() in _CHECKED_FIELDS else name: value
        for name, value in fields.items()
        if name.casefold() not in _MODEL_FIELDS
    }


def _pieces(fields: dict[str, Raw]) -> list[memoryview]:
    pieces: list[memoryview] = []
    for name, value in fields.items():
        opening = b"," if pieces else b"{"
        pieces += [memoryview(opening + msgspec.json.encode(name) + b":"), memoryview(value)]
    return [*pieces, memoryview(b"}")]


def _raw(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))


def _is_on(value: Raw) -> bool:
    return value not in (_NULL, _raw(False))


def _is_plain(value: str) -> bool:
    return bool(value) and value.isascii() and value.isprintable()
