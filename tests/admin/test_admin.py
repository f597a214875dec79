"""The report, its privacy, and backups."""

import json
import sqlite3
import subprocess
import sys
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from hafiz.admin.backup import back_up
from hafiz.admin.graph import Period, report
from hafiz.client import Failure
from hafiz.server.files import STORE, THREADS
from store_config.namespaces import label
from tests.support.clients import ASK_LEAVE, api, eventually, memories, run, threads
from tests.support.openai_mock import Error
from tests.support.server import Server


def slow(test):
    """These ask and rate through the page, and are answered from a document."""
    return pytest.mark.slow(pytest.mark.needs("hafiz/web", "agent/rag")(test))


def ask(server, key, text, **options):
    """A turn in a new thread, as the page sends it. Returns the thread's path and the turn."""
    path = f"/chat/api/threads/{uuid.uuid4()}"
    api(server, key, "POST", f"{path}/ask", json={"text": text, **options}).raise_for_status()
    return path, api(server, key, "GET", path).json()["turns"][0]


def rate(server, key, path, turn, rating, comment=""):
    body = {"reply": turn["reply"]["id"], "rating": rating, "comment": comment}
    return api(server, key, "PUT", f"{path}/rating", json=body)


@pytest.fixture
def reported(server, admin_key, user):
    """The report's rows about this test's user. A question must name them itself to be found."""
    return lambda part: [
        row
        for row in run(server, admin_key, "report")[part]
        if user in row.get("user", row.get("question"))
    ]


@slow
def test_every_model_call_of_every_graph_is_counted(server, key, mock, reported):
    before = len(mock.requests)
    with ThreadPoolExecutor() as pool:
        turns = list(pool.map(lambda text: ask(server, key, text), [ASK_LEAVE, *"abcde"]))
    run(server, key, "rag", {"mode": "agentic", "user_id": "someone else"}, question="Leave days?")
    run(server, key, "reflect", thread_id=turns[1][0].rpartition("/")[2])
    calls = len(mock.requests) - before
    assert calls >= 9
    rows = reported("usage")  # two, if it is midnight
    each = {"calls": 1, "input_tokens": 10, "cached_tokens": 4, "total_tokens": 15}
    assert {name: sum(row[name] for row in rows) / calls for name in each} == each


@slow
def test_tokens_are_told_by_purpose_and_failed_calls_apart(server, key, admin_key, mock, reported):
    def reflection():
        rows = run(server, admin_key, "report")["purposes"]
        return Counter(next((row for row in rows if row["purpose"] == "reflection"), {}))

    thread, before = ask(server, key, "Hello")[0].rpartition("/")[2], reflection()
    for answer in (Error(404), "Lovely chat!", '{"facts": []}'):
        mock.script(answer)
        run(server, key, "reflect", thread_id=thread)
    after = reflection()
    assert [after[n] - before[n] for n in ("calls", "failed_calls", "total_tokens")] == [2, 2, 30]
    assert sum(row["failed_calls"] for row in reported("usage")) == 2
    assert "reflection" in server.cli("report", "--token", admin_key).stdout


@slow
def test_admins_see_what_users_are_told_until_it_is_erased(server, key, admin_key, user, reported):
    ask(server, key, f"search: Is there a gym? [red]\x1b[2J {user}")
    path, secret = ask(server, key, "search: Is there a therapist?", private=True)
    assert rate(server, key, path, secret, "down").status_code == 400
    rate(server, key, *ask(server, key, ASK_LEAVE), "down", "من ۳۰ روز دارم").raise_for_status()

    [unanswered], [feedback] = reported("unanswered"), reported("feedback")
    assert unanswered.keys() == {"at", "question"}
    assert len(unanswered["at"]) == len("2026-01-31")
    assert unanswered["question"].startswith("search: Is there a gym?")
    assert feedback["question"] == ASK_LEAVE
    assert feedback["answer"].startswith("You get **26 days**")
    assert feedback["sources"] == ["[1] leave.md, Leave › Annual, p. 2"]
    printed = server.cli("report", "--token", admin_key).stdout
    assert ("[red]" in printed, "۳۰" in printed, "\x1b" in printed) == (True, True, False)
    assert "therapist" not in server.cli("report", "--token", admin_key, "--json").stdout

    run(server, key, "memory", action="erase")
    assert [reported(part) for part in ("unanswered", "feedback", "usage")] == [[], [], []]


async def test_a_question_that_is_hidden_or_that_the_team_has_answered_is_left_out(store):
    episodes = {
        "Is there a gym?": {},
        "Is  there a POOL ?": {},
        "Forgotten?": {"withheld": True},
        "Edited?": {"abandoned": True},
        "Cited?": {"unanswered": False},
    }
    at = datetime.now(UTC).isoformat()
    for text, flags in episodes.items():
        episode = {"kind": "episodic", "version": 1, "text": text, "at": at, "unanswered": True}
        episode |= flags
        await store.aput(("users", "sara", "episodic"), text, episode, index=False)
    await store.aput(("team", "memory"), "pool", {"when": "is there a pool?"}, index=False)
    admin = SimpleNamespace(user=SimpleNamespace(identity="root", permissions=["admin"]))

    found = await report(Period(), SimpleNamespace(store=store, server_info=admin))

    assert found["unanswered"] == [{"at": at[:10], "question": "Is there a gym?"}]


async def asked(store, *questions):
    for n, text in enumerate(questions):
        episode = {"text": text, "at": datetime.now(UTC).isoformat(), "unanswered": True}
        await store.aput(("users", f"user{n}", "episodic"), "turn", episode, index=False)


async def unanswered(store, **input):
    admin = SimpleNamespace(user=SimpleNamespace(identity="root", permissions=["admin"]))
    found = await report(Period(**input), SimpleNamespace(store=store, server_info=admin))
    return sorted((row["question"], row.get("times", 1)) for row in found["unanswered"])


async def test_twins_are_listed_once(store):
    await asked(store, "is there a  GYM", "Is there a gym?", "كيف؟", "کیف", "C++?", "C#?")
    assert await unanswered(store) == [("C#?", 1), ("C++?", 1), ("Is there a gym?", 2), ("کیف", 2)]


@pytest.mark.parametrize("when", ["Is there a gym? I am Sara", "Sports facilities"])
@pytest.mark.parametrize("fate", ["retired", "forgotten"])
async def test_a_question_is_left_out_only_while_its_answer_is_in_force(store, when, fate):
    await asked(store, question := "Is there a gym? I am Sara")
    first = {"id": "a", "revision": "a", "parents": [], "when": when, "status": "active"}
    await store.aput(("team", "memory"), "a", first, index=False)
    assert await unanswered(store, answered={"question": question, "lesson": "a"}) == []
    [note] = await store.asearch(("private", "user0"))
    assert "Sara" not in str(note.dict())

    if fate == "retired":
        retired = first | {"revision": "b", "parents": ["a"], "status": "retired"}
        await store.aput(("team", "memory"), "b", retired, index=False)
    else:
        await store.adelete(("team", "memory"), "a")
    assert await unanswered(store) == [(question, 1)]


@slow
def test_deleting_a_conversation_takes_its_ratings(server, key, reported):
    path, turn = ask(server, key, ASK_LEAVE)
    rate(server, key, path, turn, "down").raise_for_status()
    assert len(reported("feedback")) == 1
    api(server, key, "DELETE", path).raise_for_status()
    assert reported("feedback") == []


@slow
@pytest.mark.parametrize("change", ["edit", "regenerate", "clear", "delete"])
def test_a_rating_can_be_taken_back_when_its_reply_is_gone(server, key, reported, change):
    path, turn = ask(server, key, "Rate me")
    rate(server, key, path, turn, "down").raise_for_status()
    if change == "delete":  # by another client
        api(server, key, "DELETE", path.removeprefix("/chat/api")).raise_for_status()
    else:
        text = {"edit": "Other", "regenerate": "Rate me", "clear": "/clear"}[change]
        body = {"text": text, "replaces": None if change == "clear" else turn["id"]}
        body["seen"] = api(server, key, "GET", path).json()["version"]
        api(server, key, "POST", f"{path}/ask", json=body).raise_for_status()
    assert rate(server, key, path, turn, "up").status_code in (404, 409)
    [listed] = api(server, key, "GET", "/chat/api/ratings").json()
    assert [listed["question"], *(row["question"] for row in reported("feedback"))] == [
        "Rate me"
    ] * 2
    rate(server, key, path, {"reply": {"id": listed["reply"]}}, None).raise_for_status()
    assert reported("feedback") == []


@slow
def test_a_turn_that_another_client_sent_privately_is_private_here(server, key, reported):
    thread = f"/threads/{uuid.uuid4()}"
    for text, learn in [("open", True), ("secret", False), ("open again", True)]:
        body = {"assistant_id": "assistant", "input": {"messages": [text]}}
        body |= {"context": {"learn": learn}, "if_not_exists": "create"}
        api(server, key, "POST", f"{thread}/runs/wait", json=body).raise_for_status()
    path = f"/chat/api{thread}"
    turns = api(server, key, "GET", path).json()["turns"]
    assert [turn["private"] for turn in turns] == [False, True, False]
    assert [rate(server, key, path, turn, "up").status_code for turn in turns] == [200, 400, 200]
    assert {row["question"] for row in reported("feedback")} == {"open", "open again"}

    body = {"text": "secret", "replaces": turns[1]["id"]}
    body["seen"] = api(server, key, "GET", path).json()["version"]
    api(server, key, "POST", f"{path}/ask", json=body).raise_for_status()
    again = api(server, key, "GET", path).json()["turns"][1]
    assert rate(server, key, path, again, "up").status_code == 400


@slow
def test_forgetting_a_turn_takes_its_rating(server, key, reported):
    rate(server, key, *ask(server, key, "Rate me"), "up").raise_for_status()
    assert [row["question"] for row in reported("feedback")] == ["Rate me"]
    [episode] = run(server, key, "memory", action="list", kind="episodic")["memories"]
    run(server, key, "memory", action="forget", id=episode["id"])
    assert reported("feedback") == []


@slow
def test_a_user_can_neither_read_the_report_nor_bend_it(server, key, user, reported):
    ask(server, key, "Hello")
    refused = server.cli("report", "--token", key)
    assert (refused.returncode, "admin scope" in refused.stderr) == (1, True)
    counts = {"kind": "usage", "day": "2999-01-01", "calls": -1, "input_tokens": -10}
    junk = counts | {"kind": "feedback", "unanswered": True, "at": "0001-01-01T00:00:00+23:00"}
    for root, value, status in [
        ("private", counts, 403),
        ("users", counts, 204),
        ("users", junk, 204),
    ]:
        item = {"namespace": [root, label(user), "usage"], "key": value["kind"], "value": value}
        assert api(server, key, "PUT", "/store/items", json=item).status_code == status
    assert [row["calls"] for row in reported("usage")] == [1]
    assert reported("feedback") == reported("unanswered") == []


@slow
def test_a_rating_reaches_its_trace_and_can_be_taken_back(server, key, langsmith, reported):
    project = langsmith._keep("sessions", {"name": "default"})
    project["reference_dataset_id"] = None
    path, turn = ask(server, key, "Rate me")
    rate(server, key, path, turn, "down", comment := uuid.uuid4().hex)
    [sent] = eventually(
        lambda: [f for f in langsmith.all("feedback") if f.get("comment") == comment]
    )
    trace = eventually(lambda: langsmith.stored["runs"].get(sent["run_id"]))
    assert (sent["score"], sent["session_id"], trace["name"]) == (0, project["id"], "assistant")
    rate(server, key, path, turn, None)
    assert reported("feedback") == []
    eventually(lambda: sent["id"] not in langsmith.stored["feedback"])


@slow
def test_a_backup_taken_under_load_restores(server, key, admin_key, tmp_path):
    ask(server, key, "remember: I keep bees")
    assert "admin scope" in server.cli("backup", tmp_path / "no", "--token", key).stderr
    with ThreadPoolExecutor(2) as pool:
        load = pool.map(lambda n: ask(server, admin_key, f"Turn {n}"), range(12))
        done = server.cli("backup", tmp_path / "data", "--token", admin_key, "--json")
        assert len(list(load)) == 12
    assert json.loads(done.stdout)["data_dir"] == str(server.data_dir)
    ask(server, key, "remember: I came later")
    with Server(tmp_path, env=server.env) as restored:
        assert threads(restored, key) == [["remember: I keep bees"]]
        assert memories(restored, key, "semantic") == ["I keep bees"]
        assert "26 days" in ask(restored, key, ASK_LEAVE)[1]["reply"]["citations"][0]["text"]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for name in (THREADS, STORE):
        with closing(sqlite3.connect(folder / name)) as db:
            db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 0 AS n")
    return folder


@slow
def test_both_databases_are_copied_at_one_instant(folder, tmp_path):
    stop = threading.Event()

    def count():
        """Add one to each database in turn, so that they are never more than one apart."""
        both = [sqlite3.connect(folder / name, isolation_level=None) for name in (STORE, THREADS)]
        while not stop.wait(0.0005):
            for db in both:
                db.execute("UPDATE t SET n = n + 1")
        for db in both:
            db.close()

    def counted(database):
        with closing(sqlite3.connect(database)) as db:
            return db.execute("SELECT n FROM t").fetchone()[0]

    with ThreadPoolExecutor() as pool:
        counting = pool.submit(count)
        try:
            copies = [[*map(counted, back_up(folder, tmp_path / str(n)))] for n in range(20)]
        finally:
            stop.set()
    counting.result()
    assert {ahead - behind for ahead, behind in copies} <= {0, 1}
    assert copies[0] != copies[-1]


def test_a_backup_overwrites_nothing_and_leaves_no_half(folder, tmp_path):
    with pytest.raises(Failure, match="not an empty folder"):
        back_up(folder, folder)
    with pytest.raises(Failure, match="not a data folder"):
        back_up(tmp_path, tmp_path / "copy")
    (folder / STORE).write_bytes(b"damaged" * 1000)
    with pytest.raises(Failure, match="not a database"):
        back_up(folder, tmp_path / "copy")
    assert list(tmp_path.iterdir()) == [folder]


@slow
def test_a_killed_backup_leaves_nothing(folder, tmp_path):
    command = [sys.executable, "-m", "hafiz", "backup", tmp_path / "copy", "--data-dir", folder]
    with closing(sqlite3.connect(folder / STORE, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")  # for which the backup waits
        with subprocess.Popen(command) as backup:
            eventually(lambda: list(tmp_path.glob("copy*")))
            backup.kill()
    eventually(lambda: list(tmp_path.iterdir()) == [folder])
