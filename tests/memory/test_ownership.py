"""Import, export, forget and erase."""

import json

import pytest

from hafiz_memory import Refused
from tests.support.graphs import attach, memory, on


async def test_import_is_verbatim_in_order_and_repeatable(hafiz):
    texts = ["Yes.", "  كتاب\n", "Yes.", *(f"Line {n}" for n in range(130))]
    items = [{"text": text, "at": "2024-01-01T09:00:00+03:30"} for text in texts]
    assert await hafiz.memory("import", items=items) == {"imported": 133, "unchanged": 0}
    assert await hafiz.memory("import", items=items) == {"imported": 0, "unchanged": 133}
    assert [{"text": m["text"], "at": m["at"]} for m in await hafiz.memory("list")] == items


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"text": "x", "at": "01/02/2024"}, "Item 2, at"),
        ({"text": "x", "timestamp": "2020-01-01"}, "timestamp but no `at`"),
        ({"text": " "}, "Item 2, text"),
        ("just text", "Item 2"),
        ({"text": "x", "kind": "dream"}, "Item 2: `kind` must be"),
        ({"kind": "semantic", "version": 1, "text": "x"}, "Item 2, id"),
        ({"kind": "semantic", "version": "one"}, "version"),
        ({"kind": "semantic", "version": 99}, "version 99"),
    ],
)
async def test_one_bad_item_imports_nothing(hafiz, bad, cause):
    with pytest.raises(ValueError, match=cause):
        await hafiz.memory("import", items=[{"text": "fine"}, bad])
    assert await hafiz.memory("list") == []


async def test_export_then_import_restores_everything(hafiz):
    await hafiz.say("Remember that I live in Tehran")
    await hafiz.say("From now on be brief")
    [fact] = await hafiz.memory("list", kind="semantic")
    await hafiz.memory("edit", revision=fact["revision"], text="I live in Shiraz")
    await hafiz.memory("import", items=[{"text": f"Note {n}", "ref": n} for n in range(120)])
    exported = json.loads(json.dumps(await hafiz.memory("export")))
    assert len(exported) == 125
    await hafiz.memory("import", "moved", items=exported)
    for action in ("export", "list", "history"):
        assert await hafiz.memory(action, "moved") == await hafiz.memory(action)


async def test_an_imports_kind_is_honoured(hafiz):
    items = [{"text": "I like tea", "kind": "Semantic"}, {"text": "Be brief", "kind": "rule"}]
    for _ in range(2):
        await hafiz.memory("import", items=items)
    listed = [(each["kind"], each["text"]) for each in await hafiz.memory("list")]
    assert listed == [("semantic", "I like tea"), ("procedural", "Be brief")]


async def test_erase_takes_one_user_whole(hafiz):
    for user in ("al", "alice"):
        await hafiz.say(f"Remember that my code is {user}-marker", user_id=user)
    assert await hafiz.memory("erase", "al") == {"erased": {"memories": 2, "threads": 0}}
    assert await hafiz.store.asearch(("users", "al")) == []
    assert await hafiz.memory("search", "al", query="code") == []
    assert await hafiz.texts("semantic", "alice") == ["my code is alice-marker"]


@pytest.mark.parametrize(
    ("action", "arguments", "cause"),
    [
        ("erase", {}, "Nothing is stored"),
        ("forget", {"id": "nonesuch"}, "No memory"),
        ("history", {"id": "nonesuch"}, "No fact or rule"),
        ("search", {}, "needs `query`"),
        ("dance", {}, "action"),
    ],
)
async def test_a_request_that_names_nothing_is_an_error(hafiz, action, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        await hafiz.memory(action, **arguments)


async def test_arguments_do_not_carry_over_on_a_thread(store):
    graph = attach(memory, store)
    await graph.ainvoke({"action": "search", "query": "tea"}, on("a"))
    with pytest.raises(Refused, match="needs `query`"):
        await graph.ainvoke({"action": "search"}, on("a"))


async def test_only_an_admin_reembeds_everyone(store):
    request = {"action": "reembed", "everyone": True}
    with pytest.raises(Refused, match="admin"):
        await attach(memory, store).ainvoke(request, on("a", token_of="alice"))


async def test_only_an_admin_reaches_another_users_memory(hafiz, store):
    await hafiz.say("Remember that I like tea", user_id="al")

    async def run(scopes, **request):
        config = on("a", token_of="root", scopes=scopes)
        return await attach(memory, store).ainvoke(request, config)

    for request in ({"action": "users"}, {"action": "export", "for_user": "al"}):
        with pytest.raises(Refused, match="admin"):
            await run([], **request)
    with pytest.raises(Refused, match="`for_user` goes with"):
        await run(["admin"], action="search", query="tea", for_user="al")
    assert (await run(["admin"], action="users"))["result"] == {"users": ["al"]}
    assert len((await run(["admin"], action="export", for_user="al"))["memories"]) == 2
    await run(["admin"], action="erase", for_user="al")
    assert await hafiz.memory("list", "al") == []


async def test_a_run_on_a_server_with_no_user_is_no_admin(store):
    config = {"configurable": {"thread_id": "a", "graph_id": "memory"}}
    with pytest.raises(Refused, match="admin"):
        await attach(memory, store).ainvoke({"action": "users"}, config)


@pytest.mark.parametrize("less", [{"preview": True}, {"project": "falcon"}, {"kind": "episodic"}])
async def test_an_erasure_that_asks_for_less_than_everything_is_refused(hafiz, less):
    await hafiz.memory("add", kind="semantic", text="I keep bees.")
    with pytest.raises(Refused, match="deletes everything"):
        await hafiz.memory("erase", **less)
    assert await hafiz.texts("semantic") == ["I keep bees."]
