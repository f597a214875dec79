"""Loopback servers for the other wire formats. Each rejects what its provider is documented to.

They are scripted as `OpenAIMock` is. Claude, Responses and Gemini also send the signed or
encrypted reasoning that a client must send back.
"""

import base64
import hashlib
import json
import uuid

import pytest

from tests.support import prompt_cache
from tests.support.openai_mock import KEY, Error, OpenAIMock, validate_strict, validate_turns


def _signed(*parts):
    digest = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()
    return base64.urlsafe_b64encode(digest).decode()


def _event(data):
    return f"event: {data.get('type', 'message')}\ndata: {json.dumps(data)}\n\n"


class _Provider(OpenAIMock):
    needs_key = True
    wrong_key = (401, "Invalid key")

    def __init__(self):
        super().__init__()
        self.cache = set()
        self.usage = []  # the tokens of each valid request; only Claude and Responses count them
        self.env = self.settings(self.origin)

    def serve(self, handler, request):
        headers = ("Authorization", "api-key", "x-api-key", "x-goog-api-key")
        given = [handler.headers[name] for name in headers]
        if self.needs_key and not {KEY, f"Bearer {KEY}"} & set(given):
            raise Error(*self.wrong_key)
        self.requests.append(request)
        self.respond(handler, request, *self.checked_reply(request, self.validate))


class Claude(_Provider):
    def settings(self, url):
        model = "anthropic:claude-fable-5-2"
        return {"HAFIZ_MODEL": model, "ANTHROPIC_API_URL": url, "ANTHROPIC_API_KEY": KEY}

    def error_body(self, error):
        return {"type": "error", "error": {"type": error.code or "error", "message": error.message}}

    def _signature(self, request, before):
        request = prompt_cache.unmarked(request)
        return _signed(request.get("system"), request.get("tools"), request["messages"][:before])

    def validate(self, request):
        assert request.get("tool_choice", {}).get("type") not in ("tool", "any"), "no forced tools"
        assert request["messages"][-1]["role"] == "user", "no prefill"
        waiting = set()
        for number, message in enumerate(request["messages"]):
            assert message["role"] != "system" and message["content"], "an empty or system message"
            blocks = message["content"] if isinstance(message["content"], list) else []
            answered = {b["tool_use_id"] for b in blocks if b["type"] == "tool_result"}
            assert answered == waiting, "tool_use and tool_result blocks do not match"
            waiting = {b["id"] for b in blocks if b["type"] == "tool_use"}
            for block in blocks:
                assert block["type"] in ("text", "image", "thinking", "tool_use", "tool_result")
                assert block["type"] != "text" or block["text"], "a text block is empty"
                assert "phase" not in block, "Extra inputs are not permitted"
                if block["type"] == "thinking":
                    is_bound = block["signature"] == self._signature(request, number)
                    assert is_bound, "The block is bound to a different conversation"
        self.usage.append(prompt_cache.claude(self.cache, request))

    def respond(self, handler, request, text, calls, ending):
        signature = self._signature(request, len(request["messages"]))
        blocks = [{"type": "thinking", "thinking": "", "signature": signature}]
        blocks += [{"type": "text", "text": text}] if text else []
        for each in calls:
            name, arguments = each["function"].values()
            use = {"type": "tool_use", "id": each["id"], "name": name}
            blocks.append(use | {"input": json.loads(arguments)})
        reasons = {"length": "max_tokens", "refusal": "refusal", "content_filter": "refusal"}
        stop = {"stop_reason": reasons.get(ending, "tool_use" if calls else "end_turn")}
        used = self.usage[-1]
        usage = {
            "usage": {
                "input_tokens": used.total - used.read - used.written,
                "cache_read_input_tokens": used.read,
                "cache_creation_input_tokens": used.written,
                "output_tokens": 5,
            }
        }
        head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
        head |= {"model": request["model"]} | usage
        if not request.get("stream"):
            return handler.send(json.dumps(head | stop | {"content": blocks}))
        events = [{"type": "message_start", "message": head | {"content": []}}]
        for index, block in enumerate(blocks):
            field, kind, key = {
                "thinking": ("signature", "signature_delta", "signature"),
                "text": ("text", "text_delta", "text"),
                "tool_use": ("input", "input_json_delta", "partial_json"),
            }[block["type"]]
            empty, value = (
                ({}, json.dumps(block[field])) if field == "input" else ("", block[field])
            )
            at = {"index": index}
            events += [
                at | {"type": "content_block_start", "content_block": block | {field: empty}},
                at | {"type": "content_block_delta", "delta": {"type": kind, key: value}},
                at | {"type": "content_block_stop"},
            ]
        if ending != "cut":
            events += [{"type": "message_delta", "delta": stop} | usage, {"type": "message_stop"}]
        events += [self.error_body(self.stream_error)] if self.stream_error else []
        thought = {"type": "content_block_delta", "index": 0}
        drips = {
            kind: _event(thought | {"delta": {"type": "thinking_delta", "thinking": text}})
            for kind, text in (("empty", ""), ("thinking", "Hm."))
        }
        handler.stream([*map(_event, events)], drips | {"ping": _event({"type": "ping"})}, after=2)


class Responses(_Provider):
    """OpenAI's Responses API, with nothing stored: an item cannot be named by its id alone."""

    def __init__(self):
        super().__init__()
        self.phases = {}  # for each text that it has written: "commentary" or "final_answer"

    def settings(self, url):
        return self.env | {"HAFIZ_MODEL": "openai:gpt-5.6-terra"}

    def serve(self, handler, request):
        if handler.path.partition("?")[0].endswith("/responses"):
            return super().serve(handler, request)
        OpenAIMock.serve(self, handler, request)

    def validate(self, request):
        assert request.get("store") is False, "the conversation would be kept by the provider"
        items = request["input"]
        calls, results = (
            {item["call_id"] for item in items if item.get("type") == kind}
            for kind in ("function_call", "function_call_output")
        )
        assert calls == results, "No tool output found for function call"
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                assert item.get("encrypted_content"), "Items are not persisted when store is false"
                is_followed = following.get("type") == "function_call"
                assert is_followed or following.get("role") == "assistant", "no following item"
            if item.get("role") == "assistant":  # OpenAI takes it without, but answers worse.
                content = item["content"]
                text = content if isinstance(content, str) else content[0].get("text")
                phase = self.phases.get(text)
                assert not phase or item.get("phase") == phase, "a reply has lost its phase"
        if (form := request.get("text", {}).get("format", {})).get("strict"):
            validate_strict(form["schema"])
        self.usage.append(prompt_cache.openai(self.cache, request))

    def respond(self, handler, request, text, calls, ending):
        id_ = uuid.uuid4().hex
        items = [{"type": "reasoning", "id": f"rs_{id_}", "summary": [], "encrypted_content": id_}]
        kind, field = ("refusal", "refusal") if ending == "refusal" else ("output_text", "text")
        if text:
            part = {"type": kind, field: text, "annotations": []}
            items.append({"type": "message", "id": f"msg_{id_}", "role": "assistant"})
            self.phases[text] = "commentary" if calls else "final_answer"
            items[-1] |= {"content": [part], "status": "completed", "phase": self.phases[text]}
        for each in calls:
            ids = {"id": f"fc_{each['id']}", "call_id": each["id"]}
            items.append({"type": "function_call"} | ids | each["function"])
        reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(ending)
        head = {"id": f"resp_{id_}", "object": "response", "created_at": 0, "output": []}
        head |= {"model": request["model"], "tools": [], "tool_choice": "auto"}
        head |= {"parallel_tool_calls": True, "text": request.get("text")}
        whole = head | {"output": items, "status": "incomplete" if reason else "completed"}
        used = self.usage[-1]
        whole["usage"] = {
            "input_tokens": used.total,
            "input_tokens_details": {
                "cached_tokens": used.read,
                "cache_write_tokens": used.written,
            },
            "output_tokens": 5,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": used.total + 5,
        }
        whole |= {"incomplete_details": {"reason": reason}} if reason else {}
        if not request.get("stream"):
            return handler.send(json.dumps(whole))
        events = [{"type": "response.created", "response": head}]
        for index, item in enumerate(items):
            at = {"output_index": index, "item_id": item["id"], "content_index": 0}
            begun = {k: v for k, v in item.items() if k != "encrypted_content"}
            begun |= {k: v for k, v in {"content": [], "arguments": ""}.items() if k in item}
            events.append(at | {"type": "response.output_item.added", "item": begun})
            if item["type"] == "message":
                events += [
                    at | {"type": "response.content_part.added", "part": part | {field: ""}},
                    at | {"type": f"response.{kind}.delta", "delta": text},
                    at | {"type": f"response.{kind}.done", field: text},
                ]
            elif item["type"] == "function_call":
                delta = {"type": "response.function_call_arguments.delta"}
                events.append(at | delta | {"delta": item["arguments"]})
            events.append(at | {"type": "response.output_item.done", "item": item})
        if ending != "cut":
            events.append({"type": f"response.{whole['status']}", "response": whole})
        if error := self.stream_error:
            fields = self.error_body(error)["error"]
            failed = head | {"status": "failed", "error": fields}
            forms = {
                "error": {"type": "error", "error": fields},
                "flat": {"type": "error"} | fields,
                "failed": {"type": "response.failed", "response": failed},
            }
            events.append(forms[error.form])
        thought = {"type": "response.reasoning_summary_text.delta", "item_id": items[0]["id"]}
        thought |= {"output_index": 0, "summary_index": 0}
        drips = {"empty": thought | {"delta": ""}, "thinking": thought | {"delta": "Hm."}}
        drips["ping"] = {"type": "keepalive"}
        handler.stream([*map(_event, events)], {k: _event(v) for k, v in drips.items()}, after=2)


class Azure(Responses):
    """A request names a deployment, whose name need not tell its model."""

    MODELS = {"prod": "gpt-5.6-terra", "gpt-5.6-terra": "gpt-5.6-terra", "gpt-4o": "gpt-4o"}  # noqa: RUF012

    def settings(self, url):
        return {
            "HAFIZ_MODEL": "azure_openai:gpt-5.6-terra",
            "AZURE_OPENAI_ENDPOINT": url,
            "AZURE_OPENAI_API_KEY": KEY,
            "OPENAI_API_VERSION": "2024-10-21",
        }

    def serve(self, handler, request):
        if request["model"] not in self.MODELS:
            raise Error(404, "The API deployment for this resource does not exist.")
        if handler.path.startswith("/openai/v1/responses"):
            return super().serve(handler, request)
        if not handler.path.startswith(f"/openai/deployments/{request['model']}/chat/completions"):
            raise Error(404, "Resource not found")  # This API version has no Responses.
        handler._chat(request | {"model": self.MODELS[request["model"]]})


def _validate_unions(value):
    if isinstance(value, dict):
        is_union = value.keys() & {"anyOf", "any_of"}
        assert not is_union or len(value) == 1, "schema specified other fields alongside any_of"
    for child in value.values() if isinstance(value, dict) else value:
        if isinstance(child, dict | list):
            _validate_unions(child)


class Gemini(_Provider):
    wrong_key = (400, "API key not valid. Please pass a valid API key.", "API_KEY_INVALID")

    def settings(self, url):
        model = "google_genai:gemini-3.8-flash"
        return {"HAFIZ_MODEL": model, "GOOGLE_GEMINI_BASE_URL": url, "GOOGLE_API_KEY": KEY}

    def error_body(self, error):
        status = getattr(error, "status", error.code)
        details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": error.code}]
        if status == 429:
            delay = f"{getattr(error, 'wait', 0.001)}s"
            details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
        body = {"code": status, "message": error.message, "status": "FAILED", "details": details}
        return {"error": body}

    def error_headers(self, error):
        return []

    def validate(self, request):
        """Stricter than Google, which accepts a placeholder signature and then answers worse."""
        contents = request["contents"]
        assert all(content["parts"] for content in contents), "contents.parts must not be empty"
        typed = [
            n for n, c in enumerate(contents) if c["role"] == "user" and "text" in c["parts"][0]
        ]
        for content in contents[typed[-1] :]:
            for part in [part for part in content["parts"] if "functionCall" in part][:1]:
                is_signed = part.get("thoughtSignature") == _signed(part["functionCall"]["name"])
                assert is_signed, "Function call is missing a thought_signature"
        parts = [part for content in contents for part in content["parts"]]
        calls, results = (
            {(part[kind].get("id"), part[kind]["name"]) for part in parts if kind in part}
            for kind in ("functionCall", "functionResponse")
        )
        assert all(id_ for id_, _ in results), "a functionResponse has no id"
        assert calls == results, "functionResponse.id does not match functionCall.id"
        _validate_unions(request.get("tools", []))

    def respond(self, handler, request, text, calls, ending):
        parts = [{"text": text, "thoughtSignature": _signed(text)}] if text else []
        for each in calls:
            name, arguments = each["function"].values()
            call = {"functionCall": {"id": each["id"], "name": name, "args": json.loads(arguments)}}
            parts.append(call | ({} if parts else {"thoughtSignature": _signed(name)}))
        reason = {"length": "MAX_TOKENS", "content_filter": "SAFETY", "cut": None}.get(
            ending, "STOP"
        )
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
        body = {"candidates": [candidate]}
        if ending == "refusal":
            body = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
        if "stream" in handler.path:
            events = [body, *([self.error_body(self.stream_error)] if self.stream_error else [])]
            parts = {"empty": {"text": ""}, "thinking": {"text": "Hm.", "thought": True}}
            drips = {"ping": "\n"}
            for kind, part in parts.items():
                chunk = {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
                drips[kind] = f"data: {json.dumps(chunk)}\n\n"
            return handler.stream([f"data: {json.dumps(e)}\n\n" for e in events], drips, after=0)
        handler.send(json.dumps(body))


class Ollama(_Provider):
    needs_key = False

    def settings(self, url):
        return {"HAFIZ_MODEL": "ollama:gemma4", "OLLAMA_HOST": url}

    def error_body(self, error):
        return {"error": error.message}

    def validate(self, request):
        validate_turns(message["role"] for message in request["messages"])
        context = request.get("options", {}).get("num_ctx") or 4096
        size = sum(len(message.get("content", "")) for message in request["messages"])
        assert size / 4 <= context, "Ollama would have cut this prompt in silence"

    def respond(self, handler, request, text, calls, ending):
        message = {"role": "assistant", "content": text}
        message["tool_calls"] = [
            {"function": {"name": name, "arguments": json.loads(arguments)}}
            for name, arguments in (each["function"].values() for each in calls)
        ]
        last = {"done": True, "done_reason": "length" if ending == "length" else "stop"}
        lines = [{"model": request["model"], "message": message, "done": False}]
        if ending != "cut":
            lines.append(lines[0] | last | {"message": {"role": "assistant", "content": ""}})
        lines += [self.error_body(self.stream_error)] if self.stream_error else []
        drips = {}
        for kind, thinking in (("empty", ""), ("thinking", "Hm.")):
            thought = {"role": "assistant", "content": "", "thinking": thinking}
            drips[kind] = json.dumps(lines[0] | {"message": thought}) + "\n"
        events = [f"{json.dumps(line)}\n" for line in lines]
        handler.stream(events, drips, after=0, kind="application/x-ndjson")


EVERY = [OpenAIMock, Responses, Azure, Claude, Gemini, Ollama]
HOSTED = EVERY[:-1]


def using(*kinds):
    """Run a test with each of these as its `provider`."""
    return pytest.mark.parametrize("provider", kinds, indirect=True)
