"""`/v1/models` and `/v1/chat/completions`. The API key is the server's bearer token."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from hafiz import requests
from hafiz.openai import shapes, threads
from hafiz.openai.history import input_for
from hafiz.openai.people import person_of
from hafiz.openai.replies import WAITING, final_text, reply
from hafiz.openai.shapes import MODEL, PRIVATE_MODEL, Completion, Json
from hafiz.openai.wrapping import task_in
from hafiz.requests import (
    EXPECTED,
    UNBUFFERED,
    Caller,
    caller_of,
    http_error,
    parsed,
    while_connected,
)
from hafiz.turns import Message, Turn
from store_config.sizes import fault

_UNSAVED_CHATS = ("temporary:", "local:", "channel:")
"""How Open WebUI's ids begin for a temporary chat, and for a channel of several people."""

answering = partial(requests.answering, shape=shapes.error)


@answering
async def models(request: Request) -> Response:
    await caller_of(request)
    if name := request.path_params.get("name"):
        return JSONResponse(shapes.model(name))
    return JSONResponse({"object": "list", "data": [*map(shapes.model, (MODEL, PRIVATE_MODEL))]})


@answering
async def completions(request: Request) -> Response:
    key = await caller_of(request)
    asked, turn = await parsed(request, Completion), Turn()
    shapes.model(asked.model)
    caller = await person_of(request, key, asked.user)
    pieces = _answer(caller, _chat_of(request), _project_of(request), asked, turn)
    if asked.stream:
        # Until the first piece, a refusal can still be an HTTP status, which clients show best.
        events = _events(asked, turn, await while_connected(request, anext(pieces, "")), pieces)
        return StreamingResponse(events, media_type="text/event-stream", headers=UNBUFFERED)
    text = await while_connected(request, _whole(pieces))
    message = {"role": "assistant", "content": text, "refusal": None}
    body = (
        shapes.choice(shapes.finish_reason(turn), message=message)
        | shapes.usage(turn)
        | shapes.passages(turn)
    )
    return JSONResponse(shapes.head(asked.model, "chat.completion") | body)


def _chat_of(request: Request) -> str:
    """The chat's id, or nothing. LibreChat may call a chat "new" until it has been saved."""
    chat = request.headers.get("x-hafiz-chat") or request.headers.get("x-openwebui-chat-id", "")
    return "" if chat in ("new", "null", "undefined") or "{{" in chat else chat


def _project_of(request: Request) -> str | None:
    name = request.headers.get("x-hafiz-project", "")
    return name.encode("latin-1").decode(errors="replace") or None


async def _whole(pieces: AsyncIterator[str]) -> str:
    return "".join([piece async for piece in pieces])


async def _answer(
    caller: Caller, chat: str, project: str | None, asked: Completion, turn: Turn
) -> AsyncIterator[str]:
    """The reply in pieces or, if it is not streamed, as it was saved."""
    messages, instructions = asked.conversation(), asked.instructions()
    if task := task_in(messages, instructions):
        messages = [task]
    if why := fault([*instructions, messages[-1]]):  # before a thread is made for it
        raise HTTPException(413, why)

    async def run(thread: str | None, input: list[Message]) -> AsyncIterator[str]:
        pieces = reply(
            caller, thread, input, turn, learn=bool(thread), collections=["*"], project=project
        )
        async for piece in pieces:
            if asked.stream:
                yield piece
        if not asked.stream:
            yield final_text(turn)

    async with AsyncExitStack() as stack:
        thread = None
        if not (task or asked.model == PRIVATE_MODEL or chat.startswith(_UNSAVED_CHATS)):
            opening = threads.opened(caller, chat, messages, stream=bool(asked.stream))
            thread = await stack.enter_async_context(opening)
        if not thread or (chat and thread.is_task(messages)):
            # Without a thread, the server keeps nothing of the turn.
            async for piece in run(None, input_for([], messages, instructions)):
                yield piece
            return
        input, sent = input_for(thread.messages, messages, instructions), ""
        if thread.owes_reply_to(input[-1]):
            turn.state = thread.state
            yield (sent := final_text(turn))
        else:
            await thread.label(messages, owed=input[-1]["id"])
            async for piece in run(thread.id, input):
                sent += piece
                yield piece
        if not sent.endswith(WAITING):
            await thread.label([*messages, {"role": "assistant", "content": sent}], owed="")


async def _events(
    asked: Completion, turn: Turn, first: str, rest: AsyncIterator[str]
) -> AsyncIterator[str]:
    head = shapes.head(asked.model, "chat.completion.chunk")
    yield _event(head | shapes.choice(delta={"role": "assistant", "content": first}))
    try:
        async for piece in rest:
            yield _event(head | shapes.choice(delta={"content": piece}))
    except EXPECTED as cause:
        yield _event(shapes.error(http_error(cause)))
        return
    yield _event(head | shapes.choice(shapes.finish_reason(turn), delta={}) | shapes.passages(turn))
    if asked.stream_options and asked.stream_options.include_usage:
        yield _event(head | {"choices": []} | shapes.usage(turn))
    yield "data: [DONE]\n\n"


def _event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


routes = [
    Route("/v1/models", models),
    Route("/v1/models/{name}", models),
    Route("/v1/chat/completions", completions, methods=["POST"]),
]
