"""Evaluate memory: import each conversation as a throwaway user, ask about it, and erase."""

import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from datetime import timedelta

import httpx
from langchain_core.messages import convert_to_messages

from hafiz.client import Connection, Failure, connect
from hafiz.evaluation.experiment import Bench, Json
from hafiz.evaluation.locomo import Conversation
from hafiz.evaluation.recall import memory_rows, score_recall, summarise_memory
from store_config.auth.tokens import mint
from store_config.settings import settings

_BATCH = 200
_BRIEFLY = "Answer in a few words, from what you remember: "


async def evaluate_memory(
    url: str, bench: Bench, conversations: Sequence[Conversation], answers: bool, model: str | None
) -> Json:
    """Recall by category and, with `answers`, the quality of the assistant's replies."""
    rows = []
    for conversation in conversations:
        if conversation.probes:
            async with throwaway_user(url, bench) as user:
                await _import(user, bench, conversation)
                outcomes = await _ask(user, bench, conversation, answers, model)
            rows += memory_rows(conversation, outcomes)
    return summarise_memory(conversations, rows)


@asynccontextmanager
async def throwaway_user(url: str, bench: Bench) -> AsyncIterator[Connection]:
    """A connection as a new user, who is erased afterwards.

    The caller's own token is never used. It would outrank `user_id`, and the caller would be
    erased.
    """
    name = f"eval-{uuid.uuid4().hex[:12]}"
    token = mint(name, timedelta(days=1)) if settings().auth_secret else None
    async with connect(url, token, name) as server:
        user = replace(server, metadata={"evaluation": bench.name})
        try:
            seen_as = (await user.run("memory", {"action": "list"}))["user"]
        except httpx.HTTPStatusError as error:
            if error.response.status_code != httpx.codes.UNAUTHORIZED:
                raise
            seen_as = None
        if seen_as != name:
            raise Failure(
                "This server authenticates its users, so a throwaway one needs a token of its own."
                " Set HAFIZ_AUTH_SECRET to the server's secret, or evaluate on hafiz serve."
            )
        try:
            yield user
        finally:
            erase = user.run("memory", {"action": "erase"})
            await bench.clean_up(erase, f"The user {name} may be left on the server.")


async def _import(user: Connection, bench: Bench, conversation: Conversation) -> None:
    turns = conversation.turns
    bar = bench.progress.add_task(f"importing as {user.user}", total=len(turns))
    for start in range(0, len(turns), _BATCH):
        batch = turns[start : start + _BATCH]
        await user.run("memory", {"action": "import", "items": batch})
        bench.progress.advance(bar, len(batch))
    bench.progress.remove_task(bar)


async def _ask(
    user: Connection, bench: Bench, conversation: Conversation, answers: bool, model: str | None
) -> list[Json]:
    async def ask(inputs: Json) -> Json:
        question = inputs["question"]
        found = await user.run("memory", {"action": "search", "query": question, "limit": 10})
        recalled = [{"ref": m.get("ref"), "text": m["text"]} for m in found["memories"]]
        return {"recalled": recalled, "answer": await reply(question) if answers else None}

    async def reply(question: str) -> str:
        # It learns nothing, or later questions would recall earlier answers. It gets no
        # collection, so that the team's documents play no part.
        turn = {"messages": [{"role": "user", "content": _BRIEFLY + question}]}
        output = await user.run("assistant", turn, model=model, learn=False, collections=[])
        return str(convert_to_messages(output["messages"][-1:])[0].text)

    return await bench.run(
        conversation.name,
        [({"question": probe.text}, asdict(probe)) for probe in conversation.probes],
        ask,
        score_recall,
        on_failure={"recalled": [], "answer": "" if answers else None},
        metadata={"model": model, "answers": answers},
    )
