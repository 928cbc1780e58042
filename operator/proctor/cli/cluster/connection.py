"""The operator's own API client, for a program that does one thing at a time."""

import asyncio
import difflib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import aiohttp

from proctor.api.base import Json
from proctor.cli.cluster import kubeconfig as credentials
from proctor.cli.cluster.exec_protocol import INPUT_CHUNK, STDIN, STDOUT
from proctor.errors import UserError
from proctor.kube.catalogs import Catalogs
from proctor.kube.client import ApiError, Client, Kind

T = TypeVar("T")

_BUSY_RETRIES = 10  # as kubectl has
_SILENCE_SECONDS = 300


class UnreachableError(UserError):
    """The cluster gives no usable answer, which may pass by itself."""


class UnauthorizedError(UserError):
    pass


class ForbiddenError(UserError):
    pass


class NotFoundError(UserError):
    pass


class Cluster:
    """One namespace of a cluster, with blocking calls. Every failure is a UserError."""

    def __init__(
        self, runner: asyncio.Runner, namespace: str | None, context: str | None, kubeconfig: Path | None
    ) -> None:
        self._runner = runner
        self._login = kubeconfig, context
        configuration, usual_namespace = runner.run(credentials.load(kubeconfig, context))
        self.client = StreamingClient(configuration)
        self.catalogs = Catalogs(self.client)  # the runs of one Benchmark share theirs
        self.namespace = namespace or usual_namespace
        self.host = configuration.host

    def get(self, kind: Kind, name: str) -> Json | None:
        return self.ask(lambda: self.client.get(kind, self.namespace, name))

    def require(self, kind: Kind, name: str) -> Json:
        name = name.rpartition("/")[2]  # as `kubectl get -o name` prints it
        body = self.get(kind, name) if name else None
        if body and body.get("kind") == kind.name:
            return body
        names = [item["metadata"]["name"] for item in self.items(kind)]
        nearest = difflib.get_close_matches(name, names, n=3, cutoff=0)
        hint = f"did you mean {' or '.join(nearest)}?" if names else "it has none, so check -n and --context"
        raise NotFoundError(f"there is no {kind.name} {name} in namespace {self.namespace}; {hint}")

    def items(self, kind: Kind, *, everywhere: bool = False, **query: str) -> list[Json]:
        return self.gather(lambda: self.client.items(kind, None if everywhere else self.namespace, **query))

    def gather(self, listing: Callable[[], AsyncIterator[T]]) -> list[T]:
        async def question() -> list[T]:
            return [item async for item in listing()]

        return self.ask(question)

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        async def question() -> Json:
            return dict(json.loads(await self.client.request(method, path, body)))

        return self.ask(question)

    def apply(self, kind: Kind, manifest: Json) -> Json:
        """Creates or updates an object on the server's side, which keeps the fields that others have set."""
        path = kind.path(self.namespace, manifest["metadata"]["name"]) + "?fieldManager=proctor&force=true"
        answer = self.ask(
            lambda: self.client.request("PATCH", path, manifest, "application/apply-patch+yaml")
        )
        return dict(json.loads(answer))

    def stream(self, chunks: AsyncGenerator[bytes]) -> Generator[bytes]:
        try:
            while True:
                chunk = self._wait(anext(chunks, None))
                if chunk is None:
                    return
                yield chunk
        finally:
            self._wait(chunks.aclose())

    def ask(self, question: Callable[[], Awaitable[T]]) -> T:
        """Waits for the client's answer. If the credentials are refused, it logs in again once."""
        try:
            return self._wait(_retry_when_busy(question))
        except UnauthorizedError:  # a cloud's token lasts minutes, and `watch` for days
            self.close()
        configuration, _ = self._runner.run(credentials.load(*self._login))
        self.client = StreamingClient(configuration)
        self.catalogs = Catalogs(self.client)
        return self._wait(_retry_when_busy(question))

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
        answer = f"{self.host} answers {status}: {message}"
        is_temporary = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
        return UnreachableError(answer) if is_temporary else UserError(answer)


@contextmanager
def connect(namespace: str | None, context: str | None, kubeconfig: Path | None) -> Iterator[Cluster]:
    with asyncio.Runner() as runner:
        cluster = Cluster(runner, namespace, context, kubeconfig)
        try:
            yield cluster
        finally:
            cluster.close()


async def _retry_when_busy(question: Callable[[], Awaitable[T]]) -> T:
    """Asks again after a 429: an API server is busy, or is filling its cache after a restart."""
    for _ in range(_BUSY_RETRIES):
        try:
            return await question()
        except ApiError as error:
            if error.status != HTTPStatus.TOO_MANY_REQUESTS:
                raise
        await asyncio.sleep(1)
    return await question()


class StreamingClient(Client):
    """Adds the answers that are not JSON: a Pod's log, and a command run in a Pod."""

    async def chunks(self, path: str) -> AsyncGenerator[bytes]:
        async with await self._session() as session, session.get(**self._route(path)) as response:
            if response.status != HTTPStatus.OK:
                raise ApiError(response.status, await response.read())
            async for chunk in response.content.iter_any():
                yield chunk

    async def execute(self, path: str, stdin: Iterable[bytes], failure: str) -> AsyncGenerator[bytes]:
        """Runs a command in a Pod, and yields its output until the caller stops reading.

        The command never ends by itself, so a stream that ends was cut, and that is the `failure`.
        """
        complaints = b""
        async with self.socket(path, "v4.channel.k8s.io") as socket:
            for part in stdin:
                for start in range(0, len(part), INPUT_CHUNK):
                    await socket.send_bytes(STDIN + part[start : start + INPUT_CHUNK])
            while True:
                message = await socket.receive(_SILENCE_SECONDS)
                if message.type is not aiohttp.WSMsgType.BINARY:
                    break
                stream, data = message.data[:1], message.data[1:]
                if stream != STDOUT:
                    complaints = (complaints + data)[:2000]
                elif data:
                    yield data
        cause = complaints.decode(errors="replace").partition("\n")[0] or "the connection was lost"
        raise UserError(f"{failure}: {cause}")

    @asynccontextmanager
    async def socket(self, path: str, protocol: str) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        async with (
            await self._session() as session,
            session.ws_connect(**self._route(path), protocols=[protocol]) as socket,
        ):
            yield socket

    async def _session(self) -> aiohttp.ClientSession:
        bearer = (await self._configuration.auth_settings()).get("BearerToken")
        return aiohttp.ClientSession(
            headers={"Authorization": bearer["value"] or ""} if bearer else {},
            timeout=aiohttp.ClientTimeout(connect=30),
            trust_env=True,
        )

    def _route(self, path: str) -> dict[str, Any]:
        return {
            "url": self._configuration.host + path,
            "ssl": self._transport.rest_client.ssl_context,
            "server_hostname": self._configuration.tls_server_name,
            "proxy": self._configuration.proxy,
        }
