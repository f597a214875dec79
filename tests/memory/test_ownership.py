"""Import, export, forget and erase."""

import json

import pytest

from agent.access import Refused
from hafiz.client import Failure
from hafiz.memory_file import read_items
from tests.support.graphs import attach, memory, on
from tests.support.openai_mock import call, text_of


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


async def test_forgetting_a_fact_takes_its_history_and_the_turns_that_gave_it(hafiz, openai):
    both, again = "I like chess and I live in Tehran", "As you know, I'm living in Tehran."
    saves = [
        call("remember", text=text, quote=both) for text in ("I like chess", "I live in Tehran")
    ]
    repeat = call("remember", text="I live in Tehran", quote=again)
    openai.script(saves, "OK.", repeat, "OK.", "Your home is Tehran.")
    for text in (both, again, "Where is my home?", "I live for music"):
        await hafiz.say(text, "a")
    listed = {memory["text"]: memory["id"] for memory in await hafiz.memory("list")}
    gone = await hafiz.memory("forget", id=listed["I live in Tehran"])

    assert set(gone["episodes"]) == {listed[both], listed[again]}
    assert set(gone["forgotten"]) == {listed["I live in Tehran"], *gone["episodes"]}
    assert "in Tehran" not in await hafiz.everything_stored()
    assert await hafiz.texts("semantic") == ["I like chess"]
    assert await hafiz.texts("episodic") == ["Where is my home?", "I live for music"]
    await hafiz.say("Where is my home?")
    assert "Tehran" not in text_of(openai.requests[-1])
    assert "Tehran" not in str(await hafiz.memory("search", query="Where is my home?"))
    # The thread still shows the old message, but it can no longer be learned from.
    openai.script(call("remember", text="I live in Tehran", quote="I live in Tehran"))
    await hafiz.say("Hello", "a")
    assert "asked to forget" in text_of(openai.requests[-1], "tool")


@pytest.mark.parametrize("kind", ["semantic", "episodic"])
async def test_forgetting_spares_look_alikes(hafiz, kind):
    for number in (1, 2, 12):
        await hafiz.say(f"Remember that the code of storage locker {number} at work is blue")
    await hafiz.memory("forget", id=(await hafiz.memory("list", kind=kind))[0]["id"])
    left = await hafiz.memory("list")
    assert len(left) == 4
    assert not any("locker 1 " in memory["text"] for memory in left)


@pytest.mark.parametrize(
    ("fact", "other"),
    [
        ("I live in Tehran", "My mother lives in Tehran and needs insulin"),
        ("I like beer", "I like beef"),
        ("I am 30", "The rent is due on day 30"),
        ("I like tea", "I lead the payments team and like it"),
        ("اسم پسرم علی است", "اسم پدرم علی است"),
    ],
)
async def test_an_episode_that_says_something_else_is_never_deleted(hafiz, fact, other):
    for text in (f"Remember {fact}", other):
        await hafiz.say(text)
    result = await hafiz.memory("forget", id=(await hafiz.memory("list", kind="semantic"))[0]["id"])
    [kept] = await hafiz.memory("export")
    assert kept["text"] == other
    recalled = [hit["id"] for hit in await hafiz.memory("search", query=other)]
    assert (recalled, result["withheld"], kept["reply"][:2] != "") == ([kept["id"]], [], True)


async def test_forgetting_an_episode_takes_its_fact_and_replies_in_any_language(hafiz, openai):
    said = "أنا مصاب بالسكري"
    openai.script(call("remember", text=said, quote=said), "حسنًا", "حسنًا", "You have diabetes.")
    for text in (said, f"{said}!", "What ails me?"):
        await hafiz.say(text)
    await hafiz.memory("forget", id=(await hafiz.memory("list", kind="episodic"))[1]["id"])
    assert [memory["text"] for memory in await hafiz.memory("export")] == ["What ails me?"]
    assert [hit["reply"] for hit in await hafiz.memory("search", query="What ails me?")] == [""]


async def test_forgetting_leaves_replies_in_other_languages_as_they_were(hafiz, openai):
    openai.script(
        "القاهرة.", call("remember", text="I like beer", quote="I like beer"), "OK.", "تهران."
    )
    for text in ("ما عاصمة مصر؟", "I like beer", "پایتخت ایران کجاست؟"):
        await hafiz.say(text)
    await hafiz.memory("forget", id=(await hafiz.memory("list", kind="semantic"))[0]["id"])
    assert [memory["reply"] for memory in await hafiz.memory("export")] == ["القاهرة.", "تهران."]


async def test_replies_stored_by_the_first_release_do_not_bring_back_what_is_gone(hafiz):
    await hafiz.say("Remember that I have asthma")
    old = {"kind": "episodic", "version": 1, "order": 1, "at": "2999-01-01", "message": "m"}
    search = [{"tool": "search_documents", "outcome": "answered"}]
    items = [
        {"id": "a", "thread": "a", "text": "My health?", "reply": "You have asthma."},
        {"id": "b", "thread": "b", "text": "My pay?", "reply": "900 [1]", "steps": search},
        {"id": "c", "thread": "b", "text": "My pay, in words?", "reply": "Nine hundred."},
    ]
    await hafiz.memory("import", items=[old | item for item in items])

    async def replies():
        found = await hafiz.memory("search", query="My health, my pay")
        return {hit["id"]: hit["reply"] for hit in found if len(hit["id"]) == 1}

    assert await replies() == {"a": "You have asthma.", "b": "", "c": ""}
    await hafiz.memory("forget", id=(await hafiz.memory("list", kind="semantic"))[0]["id"])
    assert await replies() == {"a": "", "b": "", "c": ""}


async def test_forgetting_a_yes_spares_what_another_yes_taught(hafiz, openai):
    openai.script(call("remember", text="I am allergic to nuts", quote="Yes"))
    for text in ("Yes", "yes!"):
        await hafiz.say(text)
    await hafiz.memory("forget", id=(await hafiz.memory("list", kind="episodic"))[1]["id"])
    assert {each["text"] for each in await hafiz.memory("list")} == {"Yes", "I am allergic to nuts"}


async def test_forgetting_one_sentence_of_a_message_keeps_the_others(hafiz, openai):
    both = "I like beer. I also like beef."
    openai.script(call("remember", text="I like beer", quote=both), "Beer and beef!")
    await hafiz.say(both, "a")
    gone = await hafiz.memory("forget", id=(await hafiz.memory("list", kind="semantic"))[0]["id"])
    await hafiz.say("Thanks", "a")
    assert (len(gone["shortened"]), gone["episodes"]) == (1, [])
    assert await hafiz.texts("episodic") == ["I also like beef.", "Thanks"]
    assert "beer" not in (await hafiz.everything_stored()).lower()


async def test_one_message_can_forget_a_fact_and_give_the_new_one(hafiz, openai):
    openai.script(call("remember", text="I live in Tehran", quote="I live in Tehran"))
    await hafiz.say("I live in Tehran")
    [old] = await hafiz.memory("list", kind="semantic")
    new = "I live in Shiraz"
    openai.script(call("forget", id=old["id"]), call("remember", text=new, quote=new))
    await hafiz.say(f"Forget Tehran. {new} now.")
    assert [memory["text"] for memory in await hafiz.memory("export")] == [new]


async def test_what_was_forgotten_can_be_told_again(hafiz):
    for text in ("Remember that I like tea", "Forget that I like tea", "Remember that I like tea"):
        await hafiz.say(text, "a")
    assert await hafiz.texts("semantic") == ["I like tea"]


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
    with pytest.raises(Refused, match="list, export and erase"):
        await run(["admin"], action="import", items=[{"text": "planted"}], for_user="al")
    assert (await run(["admin"], action="users"))["result"] == {"users": ["al"]}
    assert len((await run(["admin"], action="export", for_user="al"))["memories"]) == 2
    await run(["admin"], action="erase", for_user="al")
    assert await hafiz.memory("list", "al") == []


async def test_a_run_on_a_server_with_no_user_is_no_admin(store):
    config = {"configurable": {"thread_id": "a", "graph_id": "memory"}}
    with pytest.raises(Refused, match="admin"):
        await attach(memory, store).ainvoke({"action": "users"}, config)


@pytest.mark.parametrize(
    "content",
    [
        '{"text": "چای"}\n{"text": "b"}',
        '\ufeff{"Text": "چای"}\r\n\r\n{"TEXT": "b"}\r\n\r\n',
        '[{"text": "چای"},\n {"text": "b"}]',
        '{"memories": [{"text": "چای"}, {"text": "b"}]}',
    ],
)
def test_memory_files_as_people_save_them(tmp_path, content):
    (tmp_path / "m").write_bytes(content.encode())
    assert read_items(tmp_path / "m") == [{"text": "چای"}, {"text": "b"}]


def test_a_broken_memory_file_names_its_line(tmp_path):
    (tmp_path / "m").write_text('{"text": "a"}\n{"text": }')
    with pytest.raises(Failure, match="line 2"):
        read_items(tmp_path / "m")
