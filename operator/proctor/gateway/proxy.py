"""One request's way from the agent to the endpoint and back."""

import asyncio
import logging
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from proctor.gateway.call import Call, RefusalError, RequestBodies
from proctor.gateway.health import (
    EndpointState,
    GatewayTimeouts,
    Health,
    describe_failure,
    is_model_answer,
    state_of_error,
)
from proctor.gateway.provider import CONNECTION_ERRORS, Provider, Route
from proctor.gateway.relay import AnswerBuffers, Relay, passed_headers
from proctor.gateway.usage import LedgerFile, Meter

log = logging.getLogger(__name__)

MAX_PARALLEL_REQUESTS = 128
MAX_SENDS = 3


@dataclass(frozen=True)
class _Failure:
    state: EndpointState
    response: web.Response


class Proxy:
    def __init__(
        self, provider: Provider, ledger: LedgerFile, health: Health, timeouts: GatewayTimeouts
    ) -> None:
        self._provider = provider
        self._ledger = ledger
        self._health = health
        self._timeouts = timeouts
        self._requests = RequestBodies()
        self._answers = AnswerBuffers()
        self._in_flight: set[asyncio.Task[web.StreamResponse]] = set()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if len(self._in_flight) >= MAX_PARALLEL_REQUESTS:
            return RefusalError(429, f"over {MAX_PARALLEL_REQUESTS} requests are in flight").response()
        task = asyncio.create_task(self._answer(request))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return await task

    async def abandon_requests(self) -> None:
        """Each stays charged with what is known of it."""
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            route = self._route_of(request)
            async with self._requests.body_of(request) as body:
                call = Call(route, body, request.headers, request.query, self._provider.model)
                return await self._forward(request, call)
        except RefusalError as refusal:
            return refusal.response()

    def _route_of(self, request: web.BaseRequest) -> Route:
        if request.headers.get("upgrade", "").lower() == "websocket":
            raise RefusalError(426, "WebSockets are not served; use POST")  # Codex then falls back at once
        for route in self._provider.routes:
            if (request.method, request.path) == ("POST", route.path):
                return route
        paths = ", ".join(route.path for route in self._provider.routes)
        raise RefusalError(404, f"only POST to {paths} is served")

    def _refuse_if_closed(self) -> None:
        if self._ledger.outage:
            raise RefusalError(503, self._ledger.outage.message)
        if self._ledger.budget_spent:
            raise RefusalError(402, "the task's token budget is spent")

    async def _forward(self, request: web.BaseRequest, call: Call) -> web.StreamResponse:
        self._refuse_if_closed()
        meter = Meter(call.size, call.route.spends_tokens)
        relay = Relay(request, meter, self._provider.mask, self._answers, self._timeouts.reader)
        with self._ledger.charging(meter):
            if failure := await self._send_patiently(call, relay):
                log.info("%s failed with status %d", call.route.path, failure.response.status)
                meter.failed, meter.spends_tokens = True, meter.spends_tokens and relay.answered
            if meter.failed and relay.started:
                self._health.suspect()
        if failure and relay.started:
            relay.break_off()
        return failure.response if failure and not relay.started else relay.response

    async def _send_patiently(self, call: Call, relay: Relay) -> _Failure | None:
        """Holds the request through a blip, so that an agent that never retries is not scored on it."""
        for sends_left in reversed(range(MAX_SENDS)):
            failure = await self._send(call, relay)
            if not failure or failure.state is EndpointState.ALIVE or relay.started:
                break
            was_down = await self._health.suspect()
            if (
                self._ledger.outage
                or not sends_left
                or (failure.state is EndpointState.NOT_FOUND and not was_down)
            ):
                break
            await asyncio.sleep(self._timeouts.pause)
            if relay.agent_is_gone or self._ledger.budget_spent:
                break
        return failure

    async def _send(self, call: Call, relay: Relay) -> _Failure | None:
        try:
            with self._health.awaiting_answer():
                async with self._provider.post(call.route, call.pieces(), call.headers, call.query) as answer:
                    if is_model_answer(answer.status, answer.content_type):
                        await relay.copy(answer, call.hides_usage, lambda: self._note_progress(call.route))
                        return None
                    body = await self._provider.masked_body(answer)
        except CONNECTION_ERRORS as error:
            message = describe_failure(self._provider, call.route, error)
            return _Failure(EndpointState.FAILING, RefusalError(502, message).response())
        except RefusalError as too_large:
            return _Failure(EndpointState.ALIVE, too_large.response())
        if call.added_options and answer.status in (400, 422) and b"stream_options" in body:
            call.stop_asking_for_usage()
            return await self._send(call, relay)
        return self._failure_from(answer, body)

    def _failure_from(self, answer: aiohttp.ClientResponse, body: bytes) -> _Failure:
        status = answer.status if answer.status >= 400 else 502
        response = web.Response(status=status, body=body, headers=passed_headers(answer, self._provider.mask))
        return _Failure(state_of_error(answer.status, body), response)

    def _note_progress(self, route: Route) -> None:
        self._health.heard_from(route)
        self._ledger.save_progress()
