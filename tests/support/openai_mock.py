"""A loopback OpenAI server that rejects what OpenAI rejects, and answers through a function."""

import hashlib
import itertools
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass

from tests.support.loopback import Loopback, QuietHandler

KEY = "sk-test-0123456789abcdef"
MODEL = "mock"
_ids = itertools.count()


@dataclass
class Error(Exception):
    """Return or raise this to answer with an HTTP error."""

    status: int
    message: str = "The mock was told to fail."
    code: str | None = None
    wait: float = 0.001
    """The seconds that the client is asked to wait before it tries again."""


@dataclass
class StreamError:
    """Return this for a 200 stream that begins a reply, and then sends an error in this form.

    The Responses API has three: "error" (nested), "flat" (its documented event) and "failed".
    """

    code: str | int
    message: str = "The mock was told to fail."
    form: str = "error"


@dataclass
class Drip:
    """Return this for a stream that first sends one "empty", "ping" or "thinking" event after
    another, for so many seconds.
    """

    kind: str
    seconds: float = 20
    reply: str = "Late."


@dataclass
class Ending:
    """Return this for a reply that ends badly: "length", "content_filter", "refusal" or "cut".

    "stall" is a "cut" that leaves the connection open and silent.
    """

    reason: str
    reply: object = ""


def call(name, arguments=None, **fields):
    """A tool call to return, alone or in a list. `arguments` gives the raw JSON text instead."""
    arguments = arguments or json.dumps(fields, ensure_ascii=False)
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{next(_ids)}", "type": "function", "function": function}


def text_of(request, role=None):
    """All the text of a request, or of its messages with one role."""
    parts = []
    for message in request["messages"]:
        if role in (None, message["role"]):
            content = message.get("content") or ""
            parts += [content] if isinstance(content, str) else [b.get("text", "") for b in content]
    return "\n".join(parts)


class OpenAIMock(Loopback):
    """`reply(request)` gives text, tool calls or an `Error`. `script` queues replies first."""

    def __init__(self, reply=lambda request: "OK."):
        super().__init__(Handler)
        self.reply = reply
        self.requests = []  # chat requests
        self.embedded = []
        self.embedding_requests = 0
        self.rejected = []  # why requests were invalid
        # How the reply that is being sent misbehaves, if it does.
        self.stalls, self.drip, self.stream_error = False, None, None
        self._script = []
        self.url = f"{self.origin}/v1"
        self.env = {
            "HAFIZ_MODEL": f"openai:{MODEL}",
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": KEY,
        }

    def script(self, *replies):
        self._script += replies

    def _answer(self, request):
        self.requests.append(request)
        if request["model"] != MODEL and not request["model"].startswith(("gpt-", "gemini-")):
            raise Error(404, f"The model `{request['model']}` does not exist.")
        return self.checked_reply(request, _validate)

    def checked_reply(self, request, validate):
        """The text, tool calls and bad ending, if any, for a request that passes `validate`."""
        try:
            validate(request)
        except AssertionError as problem:
            self.rejected.append(str(problem))
            raise Error(400, str(problem)) from None
        reply = self._script.pop(0) if self._script else self.reply
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Error):
            raise reply
        self.drip = reply if isinstance(reply, Drip) else None
        self.stream_error = reply if isinstance(reply, StreamError) else None
        if self.drip:
            reply = self.drip.reply
        elif self.stream_error:
            reply = Ending("cut", "You get 2")
        ending, reply = (reply.reason, reply.reply) if isinstance(reply, Ending) else (None, reply)
        self.stalls = ending == "stall"
        ending = "cut" if self.stalls else ending
        if isinstance(reply, str):
            return reply, [], ending
        return "", reply if isinstance(reply, list) else [reply], ending

    def serve(self, handler, request):
        if (key := handler.headers["Authorization"].removeprefix("Bearer ")) != KEY:
            raise Error(401, f"Incorrect API key provided: {key}")
        (handler._embed if handler.path.endswith("/embeddings") else handler._chat)(request)

    def error_body(self, error):
        return {"error": {"message": error.message, "code": error.code}}

    def error_headers(self, error):
        return [("Retry-After-Ms", str(error.wait * 1000))]


def validate_turns(roles):
    """What many local models' chat templates demand, such as Gemma's and Mistral's."""
    order = "".join(role[0] for role in roles)  # system, user, assistant, tool
    assert "s" not in order[1:], "System message must be at the beginning"
    assert re.fullmatch("s?u(a(u|t+))*", order), f"Conversation roles must alternate: {order}"


def _validate(request):
    waiting = set()
    assert request["messages"], "messages is empty"
    for message in request["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] in waiting, "a tool message answers no tool call"
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting, "a tool call has no result"
        waiting = {each["id"] for each in message.get("tool_calls", [])}
        assert waiting or message.get("content") is not None, "a message has no content"
        assert all(len(each) <= 40 for each in waiting), "a tool call id is too long"
    assert not waiting, "a tool call has no result"
    validate_turns(message["role"] for message in request["messages"])
    if request["model"].startswith("gpt-5.6") and request.get("tools"):
        assert request.get("reasoning_effort") == "none", "To use function tools, use /v1/responses"
    if not request["model"].startswith("gpt-5.6"):
        marks = ("prompt_cache_options", "prompt_cache_breakpoint", "cache_control")
        assert not any(f'"{mark}":' in json.dumps(request) for mark in marks), "unknown parameter"
    if request["model"].startswith("gemini-3"):
        calls = [each for m in request["messages"] for each in m.get("tool_calls", [])[:1]]
        assert all("extra_content" in each for each in calls), "missing a thought_signature"
    assert request.get("tools") != [], "tools is empty"
    assert request.get("stream") or "stream_options" not in request, "stream_options needs stream"
    declared = [tool["function"] for tool in request.get("tools", [])]
    if schema := request.get("response_format", {}).get("json_schema"):
        declared.append(schema)
    for each in declared:
        assert re.fullmatch(r"[\w-]{1,64}", each["name"], re.A), "invalid name"
        schema = each.get("parameters") or each["schema"]
        assert schema["type"] == "object", "the root of a schema must be an object"
        if each.get("strict"):
            validate_strict(schema)


def validate_strict(schema):
    assert not schema.keys() & {"default", "allOf", "oneOf"}, "unsupported keyword in strict mode"
    assert "$ref" not in schema or len(schema) == 1, "$ref cannot have other keywords"
    properties = schema.get("properties", {})
    if schema.get("type") == "object":
        assert schema.get("additionalProperties") is False, "additionalProperties must be false"
        assert set(schema.get("required", [])) == set(properties), "every field must be required"
    children = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", [])]
    for child in children + ([schema["items"]] if "items" in schema else []):
        validate_strict(child)


def _vector(text, dims):
    """Texts that share words are near each other."""
    vector = [1e-3] * dims
    for word in re.findall(r"\w+", text.lower()):
        vector[int(hashlib.sha256(word.encode()).hexdigest(), 16) % dims] += 1
    return vector


class Handler(QuietHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with suppress(ConnectionError):  # the client timed out or was cancelled
            try:
                self.server.mock.serve(self, request)
            except Error as error:
                mock = self.server.mock
                body = json.dumps(mock.error_body(error))
                self.send(body, error.status, headers=mock.error_headers(error))

    def _embed(self, request):
        self.server.mock.embedded += request["input"]
        self.server.mock.embedding_requests += 1
        vectors = [_vector(text, request.get("dimensions", 1536)) for text in request["input"]]
        data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
        self.send(json.dumps({"object": "list", "model": request["model"], "data": data}))

    def _chat(self, request):
        text, calls, ending = self.server.mock._answer(request)
        field = "refusal" if ending == "refusal" else "content"
        message = {"role": "assistant", "content": None}
        message |= {"tool_calls": calls} if calls else {field: text}
        reason = ending if ending in ("length", "content_filter") else None
        finish = {"index": 0, "finish_reason": reason or ("tool_calls" if calls else "stop")}
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        usage["prompt_tokens_details"] = {"cached_tokens": 4}
        head = {"id": f"chatcmpl-{next(_ids)}", "created": 0, "model": request["model"]}
        if not request.get("stream"):
            body = {"object": "chat.completion", "choices": [finish | {"message": message}]}
            self.send(json.dumps(head | body | {"usage": usage}))
            return
        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{field: word} for word in re.findall(r"\S+|\s+", text)]
        deltas += [{"tool_calls": [each | {"index": n}]} for n, each in enumerate(calls)]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks.append({"choices": [finish | {"delta": {}}]})
        if request.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        head["object"] = "chat.completion.chunk"
        events = [json.dumps(head | chunk) for chunk in chunks] + ["[DONE]"]
        events = events[: len(deltas)] if ending == "cut" else events
        if error := self.server.mock.stream_error:
            events.append(json.dumps(self.server.mock.error_body(error)))

        def event_of(delta):
            return f"data: {json.dumps(head | {'choices': [{'index': 0, 'delta': delta}]})}\n\n"

        drips = {
            "empty": event_of({"role": "assistant", "content": ""}),
            "thinking": event_of({"reasoning_content": "Hm."}),
            "ping": ": ping\n\n",
        }
        self.stream([f"data: {event}\n\n" for event in events], drips)

    def stream(self, events, drips, *, after=1, kind="text/event-stream"):
        """Send these events. A `Drip` repeats one of `drips` after the first few."""
        if not (drip := self.server.mock.drip):
            return self.send("".join(events), kind=kind)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write("".join(events[:after]).encode())
        end = time.monotonic() + drip.seconds
        while time.monotonic() < end and not self.server.mock.closed.wait(0.05):
            self.wfile.write(drips[drip.kind].encode())
        self.wfile.write("".join(events[after:]).encode())

    def send(self, body, status=200, kind="application/json", headers=()):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        stalls = status == 200 and self.server.mock.stalls
        promised = len(body.encode()) + (1 if stalls else 0)  # The client waits for that byte.
        self.send_header("Content-Length", str(promised))
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())
        if stalls:
            self.server.mock.closed.wait(20)
