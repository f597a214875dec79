"""What one user may store, and what an erasure takes of it."""

import asyncio
import uuid

import httpx
import pytest

from store_config.auth.quotas import MAX_ASSISTANTS, MAX_CRONS
from store_config.namespaces import user_namespace
from tests.support.sdk import SECRET, memory, new_thread, say, start, token

pytestmark = pytest.mark.slow

SERVER_ENV = {
    "HAFIZ_AUTH_SECRET": SECRET,
    "HAFIZ_MAX_THREADS": "5",
    "HAFIZ_MAX_STORE_MB": "1",
    "HAFIZ_MAX_MB_PER_DAY": "4",
}


async def refused(request, limit):
    with pytest.raises(httpx.HTTPStatusError, match=limit) as refusal:
        await request
    return refusal.value.response.status_code == 413


async def test_a_user_with_too_many_threads_keeps_those_and_gets_no_more(server):
    user = server.client(token("many"))
    threads = [await new_thread(user) for _ in range(5)]
    for request in (
        new_thread(user),
        user.threads.copy(threads[0]),
        say(user, str(uuid.uuid4()), "Hi", if_not_exists="create"),
        start(user, None, "Hi", on_completion="keep"),
        user.runs.wait(None, "memory", input={"action": "list"}, on_completion="keep"),
    ):
        assert await refused(request, "HAFIZ_MAX_THREADS")
    await new_thread(user, thread_id=threads[0], if_exists="do_nothing")
    assert await say(user, threads[0], "Hi", if_not_exists="create") == "Re: Hi"
    for _ in range(6):
        await new_thread(server.client(token("root", "admin")))
    for thread in threads[:3]:
        await user.threads.delete(thread)
    await asyncio.sleep(2)
    assert await new_thread(user)


async def test_the_store_counts_what_is_there_and_not_what_was_overwritten(server):
    store, mine = server.client(token("hoarder")).store, user_namespace("hoarder", "notes")
    large = {"note": "x" * 300_000}
    for key in "aaaaabc":
        await store.put_item(mine, key, large)
    assert await refused(store.put_item(mine, "d", large), "HAFIZ_MAX_STORE_MB")
    assert len((await store.search_items(mine))["items"]) == 3


async def test_past_a_day_s_allowance_a_user_can_still_read_cancel_and_erase(server):
    user = server.client(token("sender"))
    thread = await new_thread(user)
    run = await start(user, thread, "later", after_seconds=3600)
    for n in range(3):
        await user.threads.update(thread, metadata={str(n): "x" * 1_500_000})
    for request in (user.threads.update(thread, metadata={}), say(user, thread, "Hi")):
        assert await refused(request, "HAFIZ_MAX_MB_PER_DAY")
    assert await say(server.client(token("another")), None, "Hi")
    await user.runs.cancel(thread, run)
    assert await user.threads.get(thread)
    for action in ("overview", "export", "projects"):
        assert (await memory(user, "sender", action))["user"] == "sender"
    posing = {"action": "forget", "messages": ["Hi"]}
    assert await refused(user.runs.wait(thread, "assistant", input=posing), "HAFIZ_MAX_MB_PER_DAY")
    assert (await memory(user, "sender", "erase"))["result"]["erased"]["threads"] == 1


async def test_assistants_and_crons_are_limited_and_go_with_their_user(server):
    user, admin = server.client(token("maker")), server.client(token("root", "admin"))
    kept = [
        await admin.assistants.create("assistant", metadata={"shared": on}) for on in (True, False)
    ]
    for _ in range(MAX_ASSISTANTS):
        await user.assistants.create("assistant")
    for _ in range(MAX_CRONS):
        await user.crons.create("assistant", schedule="0 0 1 1 *")
    assert await refused(user.assistants.create("assistant"), "100 assistants")
    assert await refused(user.crons.create("assistant", schedule="0 0 1 1 *"), "100 crons")

    await start(user, None, "Reflect later", after_seconds=3600)

    erased = (await memory(admin, "root", "erase", for_user="maker"))["result"]["erased"]

    assert (erased["assistants"], erased["crons"]) == (MAX_ASSISTANTS, MAX_CRONS)
    assert erased["threads"] == 1
    assert await user.assistants.search(metadata={"owner": "maker"}) == []
    assert len(await admin.assistants.search(metadata={"owner": "root"})) == 2
    await memory(admin, "root", "erase")
    assert await admin.assistants.search(metadata={"owner": "root"}) == kept[:1]
