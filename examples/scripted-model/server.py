"""A scripted model that speaks Chat Completions, Responses and Messages, with the standard library alone.

    [API_KEY=KEY] python server.py SCRIPT.json [PORT]

The script is a list of replies. A request gets the first one that fits it and is not used up, or else the
last one. A reply is a string, or an object with any of these:

    text     what the model says
    tool     a call that it makes: {"name": "Bash", "arguments": {"command": "ls"}}
    status   an HTTP error to give instead, with `text` as its message
    when     a string, or a list of strings, that must all occur in the request
    times    how often it is used: by default once, or without end if it has `when`
    delay    seconds to wait first

Tokens are counted as one per four characters.
"""

import json
import math
import os
import signal
import sys
import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Answer = tuple[Json, list[Json]]  # as one document, and as a stream of events

PROBE = [{"role": "user", "content": "ping"}]  # the gateway's own request, which uses up no reply


@dataclass
class Turn:
    request: Json
    text: str
    tool: Json | None

    def __post_init__(self) -> None:
        self.id = uuid.uuid4().hex
        self.arguments = json.dumps(self.tool["arguments"]) if self.tool else ""
        self.input_tokens = tokens_in(json.dumps(self.request))
        self.output_tokens = tokens_in(self.text + self.arguments)


def tokens_in(text: str) -> int:
    return math.ceil(len(text) / 4)


def chat(turn: Turn) -> Answer:
    head = {"id": f"chatcmpl-{turn.id}", "created": int(time.time()), "model": turn.request["model"]}
    usage = {"prompt_tokens": turn.input_tokens, "completion_tokens": turn.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    message: Json = {"role": "assistant", "content": turn.text}
    if turn.tool:
        function = {"name": turn.tool["name"], "arguments": turn.arguments}
        call = {"index": 0, "id": f"call_{turn.id}", "type": "function", "function": function}
        message["tool_calls"] = [call]
    end = {"index": 0, "finish_reason": "tool_calls" if turn.tool else "stop"}
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [end | {"delta": {}}]},
    ]
    if (turn.request.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    whole = head | {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
    return whole, [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]


def responses(turn: Turn) -> Answer:
    items: list[Json] = []
    events: list[Json] = []
    if turn.text or not turn.tool:
        part = {"type": "output_text", "text": turn.text, "annotations": []}
        item = {"type": "message", "id": f"msg_{turn.id}", "role": "assistant", "status": "completed"}
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        items.append(item | {"content": [part]})
        events += [
            {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
            {"type": "response.content_part.added", "part": part | {"text": ""}} | place,
            {"type": "response.output_text.delta", "delta": turn.text, "logprobs": []} | place,
            {"type": "response.output_item.done", "output_index": 0, "item": items[0]},
        ]
    if turn.tool:
        call = {"type": "function_call", "id": f"fc_{turn.id}", "call_id": f"call_{turn.id}"}
        items.append(call | {"name": turn.tool["name"], "arguments": turn.arguments, "status": "completed"})
        events += [
            {"type": f"response.output_item.{step}", "output_index": len(items) - 1, "item": items[-1]}
            for step in ("added", "done")
        ]
    usage = {
        "input_tokens": turn.input_tokens,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": turn.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": turn.input_tokens + turn.output_tokens,
    }
    head = {"id": f"resp_{turn.id}", "object": "response", "created_at": int(time.time())}
    start = head | {"model": turn.request["model"], "status": "in_progress", "output": []}
    whole = start | {"status": "completed", "output": items, "usage": usage}
    events.insert(0, {"type": "response.created", "response": start})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def messages(turn: Turn) -> Answer:
    blocks: list[tuple[Json, Json, Json]] = []  # whole, empty, and the delta between them
    if turn.text or not turn.tool:
        text = {"type": "text", "text": turn.text}
        blocks.append((text, text | {"text": ""}, text | {"type": "text_delta"}))
    if turn.tool:
        call = {"type": "tool_use", "id": f"toolu_{turn.id}", "name": turn.tool["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": turn.arguments}
        blocks.append((call | {"input": turn.tool["arguments"]}, call, delta))
    head = {"id": f"msg_{turn.id}", "type": "message", "role": "assistant", "model": turn.request["model"]}
    usage = {"input_tokens": turn.input_tokens, "output_tokens": turn.output_tokens}
    end = {"stop_reason": "tool_use" if turn.tool else "end_turn", "stop_sequence": None}
    start: Json = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": start}]
    for index, (_, empty, change) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": change},
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": end, "usage": {"output_tokens": turn.output_tokens}})
    events.append({"type": "message_stop"})
    return head | end | {"content": [block[0] for block in blocks], "usage": usage}, events


PROTOCOLS = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}
COUNT_TOKENS = "/v1/messages/count_tokens"


class Script:
    def __init__(self, replies: list[str | Json]) -> None:
        self._replies: list[Json] = [{"text": one} if isinstance(one, str) else one for one in replies]
        self._uses: Counter[int] = Counter()
        self._lock = threading.Lock()

    def reply_to(self, request: Json) -> Json:
        if PROBE in (request.get("messages"), request.get("input")):
            return {"text": "pong"}
        written = json.dumps(request)
        with self._lock:
            for number, reply in enumerate(self._replies):
                when = reply.get("when", [])
                cues = [when] if isinstance(when, str) else when
                fits = all(json.dumps(cue)[1:-1] in written for cue in cues)
                if fits and self._uses[number] < reply.get("times", math.inf if cues else 1):
                    self._uses[number] += 1
                    return reply
        return self._replies[-1]


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, address: tuple[str, int], replies: list[str | Json], key: str | None) -> None:
        super().__init__(address, Handler)
        self.script = Script(replies)
        self.key = key

    def reply_to(self, path: str, headers: dict[str, str], request: Json) -> Json:
        given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return {"status": 401, "text": f"Incorrect API key provided: {given}"}
        if path == COUNT_TOKENS:
            return {}
        return (
            self.script.reply_to(request) if path in PROTOCOLS else {"status": 404, "text": "No such route"}
        )


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ModelServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.respond(self.path.partition("?")[0], request)

    def respond(self, path: str, request: Json) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.reply_to(path, headers, request)
        time.sleep(reply.get("delay", 0))
        turn = Turn(request, reply.get("text", ""), reply.get("tool"))
        if "status" in reply:
            error = {"type": "api_error", "message": turn.text or "A scripted failure"}
            self.answer(reply["status"], "application/json", json.dumps({"type": "error", "error": error}))
        elif path == COUNT_TOKENS:
            self.answer(200, "application/json", json.dumps({"input_tokens": turn.input_tokens}))
        elif request.get("stream"):
            self.answer(200, "text/event-stream", event_stream(PROTOCOLS[path](turn)[1]))
        else:
            self.answer(200, "application/json", json.dumps(PROTOCOLS[path](turn)[0]))

    def answer(self, status: int, content_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def event_stream(events: list[Json]) -> str:
    if "type" in events[0]:
        return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in events) + "data: [DONE]\n\n"


def main(script: str, port: str = "8000") -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # as PID 1 it would be ignored
    replies = json.loads(Path(script).read_bytes())
    ModelServer(("", int(port)), replies, os.environ.get("API_KEY")).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
