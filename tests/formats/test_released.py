"""Data that a release wrote must open, whole, in every later one. Never rewrite an archive.

To add this release's: uv run python -m tests.formats.test_released NAME
"""

import asyncio
import json
import sys
import tarfile
import tempfile
from itertools import groupby
from pathlib import Path

import httpx
import pytest

from hafiz.client import connect
from tests.support.openai_mock import OpenAIMock
from tests.support.server import Server

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).with_name("released")
SAID = ["اسمي سارة وأعمل في الهندسة", "Remember that I live in Tehran", "From now on be brief"]
DOCUMENT = {"source": "leave.md", "text": "# Leave\n\nEvery employee gets 26 days of annual leave."}
UNANSWERABLE = "How many parking spaces does every employee get?"
KEPT, EDITED_AWAY, EDIT = (
    f"Remember that {fact}" for fact in ("I play chess", "my dose is 50 mg", "my dose is 5 mg")
)
COMMENT, PRIVATE = "Repeat the dose back to me", "I am seeing a therapist"
REJECT = {"decisions": [{"type": "reject"}]}

NADIA = "nadia"
OWN_LESSON, RATED_LESSON = "Round prices to whole euros", "Give kilometres, not metres"
PROPOSED_LESSON = "Give a time zone with every meeting time"
TEAM = {
    "semantic": "The office closes at six",
    "procedural": "Ask for the order number before any refund",
    "lesson": "Returns are free for 30 days",
}
ACCOUNT_FACT = "The plan is Gold"
IMPORTED = [
    {"text": "Name my hive", "reply": "Clover.", "at": "2024-05-01T09:00:00", "ref": "old:1"},
    {"text": "کندوی دوم چه؟", "reply": "شبدر.", "at": "2024-05-02T09:00:00", "ref": "old:2"},
]
FORGOTTEN_FACT, FORGOTTEN_TURN = "I take sertraline", "My locker is behind the boiler"
KEPT_FACT = "I grow tomatoes"
CLEARED = "Let us talk about volcanoes"
LONG_TALK = [f"Stop {n} of the trip: {'we walk along the river and rest. ' * 8}" for n in range(9)]
LONG_TALK = [text.strip() for text in LONG_TALK]
SUMMARY = "They are planning a walk."


def message(text, id=None):
    return {"messages": [{"role": "user", "content": text, "id": id}]}


async def write(url):
    async with connect(url, user="sara@example.org") as sara:
        for text in SAID:
            await sara.run("assistant", message(text), thread=await sara.thread("chat"))
        [fact] = (await sara.run("memory", {"action": "list", "kind": "semantic"}))["memories"]
        edit = {"action": "edit", "revision": fact["revision"], "text": "I live in Shiraz"}
        await sara.run("memory", edit)
        items = [{"text": "چای دوست دارم", "at": "2024-03-01T09:00:00", "ref": "diary:1"}]
        await sara.run("memory", {"action": "import", "items": items})
        await sara.run("ingest", {"documents": [DOCUMENT]})
        for graph, asked in (
            ("assistant", message(UNANSWERABLE)),
            ("rag", {"question": UNANSWERABLE}),
        ):
            paused = await sara.run(
                graph, asked, thread=await sara.thread(graph), human_review=True
            )
            assert paused["__interrupt__"]
    await write_edits_and_ratings(url)
    await write_lessons_and_forgetting(url)


async def write_edits_and_ratings(url):
    """Omar edits a turn away, rates a reply, and says one thing in private."""
    async with connect(url, user="omar") as omar:
        thread = await omar.thread("edited")
        for number, text in [(1, KEPT), (2, EDITED_AWAY)]:
            state = await omar.run("assistant", message(text, f"m{number}"), thread=thread)
        gone = [{"type": "remove", "id": m["id"], "content": ""} for m in state["messages"][-3:]]
        edit = {"messages": [*gone, *message(EDIT, "m2")["messages"]]}
        state = await omar.run("assistant", edit, thread=thread)
        rating = {"reply": state["messages"][-1]["id"], "rating": "down", "comment": COMMENT}
        async with httpx.AsyncClient(trust_env=False) as page:
            sent = await page.put(f"{url}/chat/api/threads/{thread}/rating?user=omar", json=rating)
            sent.raise_for_status()
        await omar.run("assistant", message(PRIVATE), thread=await omar.thread("own"), learn=False)


async def write_lessons_and_forgetting(url):
    """Nadia has every other kind of memory, and forgets a fact and a turn."""
    async with connect(url, user=NADIA) as nadia:

        async def memory(action, **arguments):
            return await nadia.run("memory", {"action": action, **arguments})

        async def say(text, name, **context):
            thread = await nadia.thread(name)
            await nadia.run("assistant", message(text), thread=thread, **context)
            return thread

        await memory("add", kind="lesson", text=OWN_LESSON, when="What does this cost?")
        for kind, text in TEAM.items():
            when = "Can I send this back?" if kind == "lesson" else None
            await memory("add", kind=kind, text=text, when=when, for_team=True)
        await memory("add", kind="semantic", text=ACCOUNT_FACT, for_user=NADIA, key="plan")
        await memory("import", items=IMPORTED)

        units = await say("Convert 3 miles", "units")
        await memory("rate", thread_id=units, rating="down", comment=RATED_LESSON)
        # A rating of a turn to which a lesson applied is also a vote on that lesson.
        await memory("rate", thread_id=await say("What does this cost?", "price"), rating="up")
        await memory("rate", thread_id=await say("Can I send this back?", "return"), rating="down")

        for text in (
            f"Remember that {FORGOTTEN_FACT}",
            FORGOTTEN_TURN,
            f"Remember that {KEPT_FACT}",
        ):
            await say(text, "forgetful")
        held = (await memory("list"))["memories"]
        gone = [each["id"] for each in held if each["text"] in (FORGOTTEN_FACT, FORGOTTEN_TURN)]
        assert len(gone) == 2
        await memory("forget", id=gone)
        await say(PRIVATE, "own", learn=False)


async def write_with_a_model(url, model):
    """Nadia's long conversation is summarised twice, and another teaches the team. Her export."""
    async with connect(url, user=NADIA) as nadia:
        thread = await nadia.thread("long")
        for text in (CLEARED, "/clear", *LONG_TALK):
            await nadia.run("assistant", message(text), thread=thread)
        assert sum(map(asks_for_summary, model.requests)) >= 2

        thread = await nadia.thread("meeting")
        await nadia.run("assistant", message("When is the call?"), thread=thread)
        turns = (await nadia.run("memory", {"action": "list", "kind": "episodic"}))["memories"]
        lesson = {"turn": turns[-1]["id"], "when": "Planning a meeting", "text": PROPOSED_LESSON}
        model.script(json.dumps({"lessons": [lesson | {"for_team": True}]}))
        await nadia.run("reflect", {"thread_id": thread})
        return await nadia.run("memory", {"action": "export"})


def asks_for_summary(request):
    return str(request["messages"][0]["content"]).startswith("Summarise")


@pytest.mark.parametrize("archive", sorted(RELEASED.glob("*.tar.xz")), ids=lambda path: path.name)
@pytest.mark.needs("agent/rag", "agent/offline", "hafiz/admin")
async def test_a_released_data_folder_opens_whole(tmp_path, archive):
    server = Server(tmp_path)
    with tarfile.open(archive) as files:
        files.extractall(server.data_dir, filter="data")
    with server:
        async with connect(server.url, user="sara@example.org") as sara:

            async def memory(action, **arguments):
                return (await sara.run("memory", {"action": action, **arguments}))["memories"]

            revisions = sorted(await memory("history"), key=lambda each: each["at"])
            history = [revision["text"] for revision in revisions]
            assert history == ["I live in Tehran", SAID[2], "I live in Shiraz"]
            assert (await memory("search", query="tea"))[0]["ref"] == "diary:1"
            diary, *turns = await memory("list", kind="episodic")
            assert [diary["text"], *(turn["text"] for turn in turns)] == ["چای دوست دارم", *SAID]
            assert turns[0]["reply"].startswith("حسنًا، سجّلت ذلك.")
            assert [turn["reply"] for turn in turns[1:]] == ["Noted.", "Noted."]
            [rule] = await memory("list", kind="procedural")
            assert (rule["status"], rule["source"]["turn"]) == ("active", turns[2]["id"])

            chat = await sara.run(
                "assistant", message("ما اسمي؟"), thread=await sara.thread("chat")
            )
            assert [m["content"] for m in chat["messages"] if m["type"] == "human"][:-1] == SAID
            assert SAID[0] in chat["messages"][-1]["content"]

            answer = await sara.run("rag", {"question": "How many days of annual leave do I get?"})
            assert answer["citations"][0]["source"] == "leave.md"

            resume = {"command": {"resume": REJECT}}
            rag = await sara.sdk.runs.wait(await sara.thread("rag"), "rag", **resume)
            assert rag["status"] == "abstained"
            turn = await sara.sdk.runs.wait(await sara.thread("assistant"), "assistant", **resume)
            kinds = [kind for kind, _ in groupby(m["type"] for m in turn["messages"])]
            assert kinds == ["human", "ai", "tool", "ai"]

        if archive.name != "0.1.0.tar.xz":  # which had no edits or ratings
            await check_edits_and_ratings(server.url)
        if not archive.name.startswith("0.1.0"):
            await check_lessons_and_forgetting(server.url)
            await check_summarised_thread(server.url)


async def check_edits_and_ratings(url):
    async with connect(url, user="omar") as omar:
        facts = await omar.run("memory", {"action": "list", "kind": "semantic"})
        assert [each["text"] for each in facts["memories"]] == ["I play chess", "my dose is 5 mg"]
        turns = (await omar.run("memory", {"action": "list", "kind": "episodic"}))["memories"]
        rated = [(turn["text"], turn["reply"][:6], turn.get("rating")) for turn in turns]
        assert rated == [(KEPT, "Noted.", None), (EDIT, "Noted.", "down")]
        assert "50 mg" not in str(await omar.run("memory", {"action": "search", "query": "dose"}))
        export = str((await omar.run("memory", {"action": "export"}))["memories"])
        assert "my dose is 50 mg" in export
        assert PRIVATE not in export
        report = await omar.run("report", {"days": 3660})
        assert ("down", COMMENT) in [(row["rating"], row["comment"]) for row in report["feedback"]]


async def check_lessons_and_forgetting(url):
    async with connect(url, user=NADIA) as nadia:
        held = await check_own_memories(nadia)
        [account] = [each for each in held if each["scope"] == "account"]
        assert (account["text"], account["key"]) == (ACCOUNT_FACT, "plan")

        team = (await nadia.run("memory", {"action": "list", "for_team": True}))["memories"]
        [proposal] = [each for each in team if each.get("status") == "proposed"]
        assert proposal["text"] == PROPOSED_LESSON
        assert {each["kind"]: each["text"] for each in team if each is not proposal} == TEAM

        export = await nadia.run("memory", {"action": "export"})
        ratings = sorted((each["rating"], each["comment"]) for each in export["ratings"])
        assert ratings == [("down", ""), ("down", RATED_LESSON), ("up", "")]
        assert KEPT_FACT in str(export["conversations"])
        assert FORGOTTEN_FACT not in str(export)
        assert FORGOTTEN_TURN not in str(export)
        assert PRIVATE not in str(export["memories"])

        # The thread still has the forgotten words, and its next turn must not bring them back.
        thread = await nadia.thread("forgetful")
        state = await nadia.run("assistant", message("What do you know about me?"), thread=thread)
        assert state["messages"][0]["content"] == f"Remember that {FORGOTTEN_FACT}"
        await check_own_memories(nadia)


async def check_summarised_thread(url):
    """It is whole on the page, in its search and in an export, also before its next turn."""
    async with connect(url, user=NADIA) as nadia, httpx.AsyncClient(trust_env=False) as page:
        thread, api = await nadia.thread("long"), f"{url}/chat/api/threads"
        shown = (await page.get(f"{api}/{thread}", params={"user": NADIA})).json()
        assert [turn["text"] for turn in shown["turns"]] == LONG_TALK
        assert not shown["summarised"]
        found = (await page.get(api, params={"user": NADIA, "query": "0 river"})).json()
        assert thread in [each["id"] for each in found["threads"]]

        export = await nadia.run("memory", {"action": "export"})
        [talk] = [each for each in export["conversations"] if each["thread_id"] == thread]
        assert [each["content"] for each in talk["messages"][::2]] == LONG_TALK

        state = await nadia.run("assistant", message("Go on"), thread=thread)
        asked = [each["content"] for each in state["messages"] if each["type"] == "human"]
        assert asked == [*LONG_TALK, "Go on"]


async def check_own_memories(user):
    """What Nadia holds, in her data folder or after an import of her export. Returns the list."""
    held = (await user.run("memory", {"action": "list"}))["memories"]

    def texts(kind):
        return [each["text"] for each in held if (each["kind"], each["scope"]) == (kind, "user")]

    assert texts("semantic") == [KEPT_FACT]
    assert texts("lesson") == [OWN_LESSON, RATED_LESSON, PROPOSED_LESSON]
    assert set(LONG_TALK) | {CLEARED} <= set(texts("episodic"))
    imported = [(each["ref"], each["text"], each["reply"]) for each in held if each.get("ref")]
    assert imported == [(each["ref"], each["text"], each["reply"]) for each in IMPORTED]
    rated = {
        each["text"]: each["rating"]
        for each in held
        if each["kind"] == "episodic" and each.get("rating")
    }
    assert rated == {
        "Convert 3 miles": "down",
        "What does this cost?": "up",
        "Can I send this back?": "down",
    }
    for words in (FORGOTTEN_FACT, FORGOTTEN_TURN, PRIVATE):
        assert words not in str(held)
    return held


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*-export.json")), ids=lambda path: path.name)
@pytest.mark.needs("agent/offline")
async def test_a_released_export_imports_whole(tmp_path, path):
    items = json.loads(path.read_text(encoding="utf-8"))["memories"]
    with Server(tmp_path) as server:
        async with connect(server.url, user=NADIA) as nadia:
            await nadia.run("memory", {"action": "import", "items": items})
            await check_own_memories(nadia)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        with Server(home, env={"HAFIZ_REFLECT_AFTER_SECONDS": "0"}) as server:
            asyncio.run(write(server.url))
        with OpenAIMock(lambda r: SUMMARY if asks_for_summary(r) else "A fine plan.") as model:
            server.env |= model.env | {"HAFIZ_SUMMARISE_AFTER_TOKENS": "300"}
            with server:
                export = asyncio.run(write_with_a_model(server.url, model))
        RELEASED.mkdir(exist_ok=True)
        with (RELEASED / f"{sys.argv[1]}-export.json").open("x", encoding="utf-8") as file:
            print(json.dumps(export, ensure_ascii=False, indent=1), file=file)
        with tarfile.open(RELEASED / f"{sys.argv[1]}.tar.xz", "x:xz") as files:
            for database in sorted(server.data_dir.glob("*.sqlite*")):
                files.add(database, database.name, filter=anonymous)
