"""The operator's own API client, for a program that does one thing at a time."""

import asyncio
import difflib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import aiohttp

from proctor.api.base import Json
from proctor.cli.cluster import kubeconfig as credentials
from proctor.cli.cluster.streams import StreamingClient
from proctor.errors import UserError
from proctor.kube.client import ApiError, Kind

T = TypeVar("T")

_BUSY_RETRIES = 10  # as kubectl has


class UnreachableError(UserError):
    """It may pass by itself."""


class UnauthorizedError(UserError):
    pass


class ForbiddenError(UserError):
    pass


class NotFoundError(UserError):
    pass


class Cluster:
    """Every failure is a UserError."""

    def __init__(
        self, runner: asyncio.Runner, namespace: str | None, context: str | None, kubeconfig: Path | None
    ) -> None:
        self._runner, self._login = runner, (kubeconfig, context)
        configuration, usual = runner.run(credentials.load(kubeconfig, context))
        self.client = StreamingClient(configuration)
        self.namespace = namespace or usual
        self.host = configuration.host

    def get(self, kind: Kind, name: str) -> Json | None:
        return self.ask(lambda: self.client.get(kind, self.namespace, name))

    def require(self, kind: Kind, name: str) -> Json:
        name = name.rpartition("/")[2]  # as `kubectl get -o name` prints it
        if name and (body := self.get(kind, name)) and body.get("kind") == kind.name:
            return body
        names = [item["metadata"]["name"] for item in self.items(kind)]
        nearest = difflib.get_close_matches(name, names, n=3, cutoff=0)
        hint = f"did you mean {' or '.join(nearest)}?" if names else "it has none, so check -n and --context"
        raise NotFoundError(f"there is no {kind.name} {name} in namespace {self.namespace}; {hint}")

    def items(self, kind: Kind, *, everywhere: bool = False, **query: str) -> list[Json]:
        return self.ask(
            lambda: _all(self.client.items(kind, None if everywhere else self.namespace, **query))
        )

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        async def question() -> Json:
            return dict(json.loads(await self.client.request(method, path, body)))

        return self.ask(question)

    def stream(self, chunks: AsyncGenerator[bytes]) -> Generator[bytes]:
        try:
            while (chunk := self._wait(anext(chunks, None))) is not None:
                yield chunk
        finally:
            self._wait(chunks.aclose())

    def ask(self, question: Callable[[], Awaitable[T]]) -> T:
        try:
            return self._wait(_patiently(question))
        except UnauthorizedError:  # a cloud's token lasts minutes, and `watch` for days
            self.close()
        self.client = StreamingClient(self._runner.run(credentials.load(*self._login))[0])
        return self._wait(_patiently(question))

    def close(self) -> None:
        self._runner.run(self.client.__aexit__())

    def _wait(self, answer: Awaitable[T]) -> T:
        async def wait() -> T:
            return await answer

        try:
            return self._runner.run(wait())
        except ApiError as error:
            raise self._refusal(error.status, error.message) from error
        except aiohttp.WSServerHandshakeError as error:  # it has lost the server's own words
            raise self._refusal(error.status, "pods/exec over a WebSocket is refused") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or "no answer"
            message = f"cannot reach the cluster at {self.host}: {cause}; check --context and the network"
            raise UnreachableError(message) from error
        except json.JSONDecodeError as error:  # a proxy's login page, for instance
            message = f"{self.host} does not answer as Kubernetes does; check --context and the network"
            raise UnreachableError(message) from error

    def _refusal(self, status: int, message: str) -> UserError:
        match status:
            case HTTPStatus.UNAUTHORIZED:
                return UnauthorizedError(f"{self.host} refuses your credentials; log in again")
            case HTTPStatus.FORBIDDEN:
                return ForbiddenError(f"{message}; `proctor doctor` lists what you may not do")
            case HTTPStatus.NOT_FOUND if "page not found" in message or "could not find" in message:
                return NotFoundError(f"Proctor is not installed at {self.host}; install its chart")
        passing = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
        return (UnreachableError if passing else UserError)(f"{self.host} answers {status}: {message}")


@contextmanager
def connect(namespace: str | None, context: str | None, kubeconfig: Path | None) -> Iterator[Cluster]:
    with asyncio.Runner() as runner:
        cluster = Cluster(runner, namespace, context, kubeconfig)
        try:
            yield cluster
        finally:
            cluster.close()


async def _patiently(question: Callable[[], Awaitable[T]]) -> T:
    """An API server answers 429 when it is busy, and while it fills its cache after a restart."""
    for _ in range(_BUSY_RETRIES):
        try:
            return await question()
        except ApiError as error:
            if error.status != HTTPStatus.TOO_MANY_REQUESTS:
                raise
        await asyncio.sleep(1)
    return await question()


async def _all(items: AsyncIterator[T]) -> list[T]:
    return [item async for item in items]
