"""Floods, cancellations and failures. The strict mock rejects any history that OpenAI would."""

import asyncio

import pytest

from tests.support.openai_mock import Error
from tests.support.sdk import (
    HANDBOOK,
    QUESTION,
    echoed,
    memory,
    message,
    new_thread,
    say,
    start,
    tool,
    transcript,
)

pytestmark = pytest.mark.slow

SERVER_ENV = {"HAFIZ_REQUIRE_REVIEW": "all", "HAFIZ_SUMMARISE_AFTER_TOKENS": "2000"}
TWENTY = [f"My locker {n} holds item {n * 37}" for n in range(20)]


async def test_twenty_simultaneous_messages_keep_twenty_turns(client):
    thread = await new_thread(client)
    replies = await asyncio.gather(*(say(client, thread, text) for text in TWENTY))
    assert replies == [f"Re: {text}" for text in TWENTY]
    lines = await transcript(client, thread)
    assert sorted(lines[::2]) == sorted(TWENTY)
    assert lines == echoed(*lines[::2])


async def test_twenty_threads_of_one_user_lose_no_memory(client):
    async def tell(text):
        saying = tool("remember", text=text, quote=text)
        await say(client, await new_thread(client), saying, context={"user_id": "busy"})

    await asyncio.gather(*map(tell, TWENTY))
    facts = (await memory(client, "busy", "list", kind="semantic", limit=100))["memories"]
    episodes = (await memory(client, "busy", "list", kind="episodic", limit=100))["memories"]
    assert sorted(fact["text"] for fact in facts) == sorted(TWENTY)
    assert len(episodes) == 20


async def test_a_hundred_users_wait_for_the_model_at_once(client, model):
    held = {f"hold crowd{n}": await new_thread(client) for n in range(100)}
    runs = [await start(client, held[text], text, context={"user_id": text}) for text in held]
    for text in held:
        await model.reached(text)
    assert await client.threads.count(status="busy") >= 100
    for text, run in zip(held, runs, strict=True):
        model.release(text)
        await client.runs.join(held[text], run)


async def test_a_flooded_thread_does_not_hold_up_the_others(client, model):
    flooded = await new_thread(client)
    held = await start(client, flooded, "hold flood")
    await model.reached("hold flood")
    await asyncio.gather(*(start(client, flooded, text) for text in TWENTY))
    assert await say(client, await new_thread(client), "hello") == "Re: hello"
    assert (await client.runs.get(flooded, held))["status"] == "running"
    await client.threads.delete(flooded)
    model.release("hold flood")


@pytest.mark.parametrize("how", ["cancel", "interrupt"])
async def test_the_turn_after_a_cancelled_run_works(client, model, how):
    thread = await new_thread(client)
    run = await start(client, thread, f"hold {how}")
    await model.reached(f"hold {how}")
    if how == "cancel":
        await client.runs.cancel(thread, run)
    assert await say(client, thread, "next", multitask_strategy="interrupt") == "Re: next"
    assert await transcript(client, thread) == [f"hold {how}", *echoed("next")]


async def test_the_turn_after_an_unanswered_tool_call_works(client):
    thread = await new_thread(client)
    await say(client, thread, tool("search_memory", query="x"), interrupt_before=["tools"])
    assert await say(client, thread, "next") == "Re: next"


@pytest.mark.parametrize("saying", [tool("forget", id="unknown"), "tool remember {not json"])
async def test_the_turn_after_a_failed_tool_works(client, saying):
    thread = await new_thread(client)
    await say(client, thread, saying)
    result = (await client.threads.get_state(thread))["values"]["messages"][2]
    assert (result["type"], result["status"]) == ("tool", "error")
    assert await say(client, thread, "next") == "Re: next"


@pytest.mark.needs("agent/rag")
async def test_a_new_message_during_a_pending_review_works(client):
    context = {"collection": "reviewed"}
    await client.runs.wait(None, "ingest", input={"documents": [HANDBOOK]}, context=context)
    thread = await new_thread(client)
    asking = message(tool("search_documents", question=QUESTION))
    assert "__interrupt__" in await client.runs.wait(
        thread, "assistant", input=asking, context=context
    )
    assert await say(client, thread, "never mind", context=context) == "Re: never mind"
    assert (await client.threads.get(thread))["status"] == "idle"


async def test_a_failed_summary_keeps_the_history_and_a_later_one_keeps_calls_whole(client, mock):
    thread, long = await new_thread(client), tool("search_memory", query="word " * 2000)
    await say(client, thread, long)
    before = await transcript(client, thread)

    mock.script(Error(400))
    await say(client, thread, tool("search_memory", query="short"))
    assert (await transcript(client, thread))[: len(before)] == before

    mock.script("A summary.")
    assert await say(client, thread, "next") == "Re: next"
    assert (await transcript(client, thread))[: len(before)] == before
    sent = [str(each["content"]) for each in mock.requests[-1]["messages"]]
    assert "A summary." in sent[1]
    assert long not in sent
