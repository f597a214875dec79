"""Bringing a history, and looking into memory, from the command line."""

import json
import re

import pytest

from hafiz.cli.memory_views import print_forgotten, print_memories, print_plan
from tests.histories.exports import MARCH, talk, zipped
from tests.support.openai_mock import OpenAIMock, text_of
from tests.support.server import Server

RULE = "Always include financing options"


def finds_the_rule(request):
    if "tools" in request:
        return "OK."
    turns = json.loads(text_of(request, "user")).get("turns", [])
    rules = [{"turn": t["id"], "quote": RULE, "text": RULE} for t in turns if RULE in t["user"]]
    return json.dumps({"rules": rules, "repeating": []})


@pytest.fixture(scope="module")
def mock():
    with OpenAIMock(finds_the_rule) as mock:
        yield mock


@pytest.fixture(scope="module")
def server(tmp_path_factory, mock):
    env = {"HAFIZ_REFLECT_AFTER_SECONDS": "0", "HAFIZ_MAX_MEMORY_CHARS": "5000", "COLUMNS": "200"}
    with Server(tmp_path_factory.mktemp("histories"), env=mock.env | env) as server:
        yield server


def as_user(server, user):
    def hafiz(*args, **options):
        done = server.cli(*args, "--user", user, **options)
        return done.stdout + done.stderr

    return hafiz


@pytest.mark.slow
def test_an_admin_brings_a_users_history_and_it_reaches_the_prompt(server, mock, tmp_path):
    talks = [talk(str(n), f"Note {n}", "Yes.", created=MARCH + n) for n in range(130)]
    export = {"conversations.json": [talk("car", f"{RULE}, please.", "I will."), *talks]}
    (file := tmp_path / "chatgpt.zip").write_bytes(zipped(export | {"user.json": {}}))
    admin, sara, calls = as_user(server, "admin"), as_user(server, "sara"), len(mock.requests)

    told = admin("memory", "import", file, "--for-user", "sara")
    for line in ("imported: 131", "conversations: 131", "left out: other files", "100 of 131"):
        assert line in told
    assert "hafiz memory learn --user admin --for-user sara" in told
    assert "unchanged: 131" in sara("memory", "import", file)
    assert re.search(r"(?s)Model calls: 4,.*--yes", sara("memory", "learn", input=""))
    assert len(mock.requests) == calls
    assert RULE in admin("memory", "learn", "--yes", "--for-user", "sara")
    assert len(mock.requests) == calls + 4

    assert sara("say", "Which sofa should I buy?", "--thread", "sofa") == "OK.\n"
    explained = sara("memory", "explain", "--thread", "sofa")
    assert re.search(rf"(?s)shown to the model.*rule .*{RULE}", explained)
    [rule] = json.loads(sara("memory", "list", "--kind", "rule", "--json"))["memories"]
    sara("memory", "edit", rule["revision"], "Never mention loans")
    explained = sara("memory", "explain", "--thread", "sofa")
    assert re.search(r"changed since, to \w+: Never mention loans", explained)


@pytest.mark.slow
def test_a_projects_memory_from_the_command_line(server):
    hafiz = as_user(server, "nima")
    hafiz("memory", "add", "fact", "We use Rust", "--project", "falcon")
    for command in (["list"], ["history"], ["search", "Rust"]):
        assert "We use Rust" in hafiz("memory", *command, "--project", "falcon")
        assert "We use Rust" not in hafiz("memory", *command, "--project", "heron")
    [fact] = json.loads(hafiz("memory", "list", "--json"))["memories"]
    assert "Forgotten" in hafiz("memory", "forget", fact["id"])
    assert hafiz("memory", "list", "--held-back") == "No memories.\n"
    assert "does not hold that reply" in hafiz("memory", "explain", "--thread-id", "abc")


@pytest.mark.slow
def test_a_last_day_a_partial_forget_and_a_full_memory(server, tmp_path):
    hafiz = as_user(server, "omar")
    [fact] = json.loads(hafiz("memory", "add", "fact", "I am in Rome", "--json"))["memories"]
    hafiz("memory", "edit", fact["revision"], "I am in Rome", "--until", "2020-01-31")
    assert re.search(r"(?s)ended .*last day: 2020-01-31", hafiz("memory", "list"))
    assert hafiz("memory", "list", "--edited-away") == "No memories.\n"

    hafiz("say", "I keep bees. My door is green.")
    [turn] = json.loads(hafiz("memory", "list", "--kind", "episodic", "--json"))["memories"]
    forget = ("memory", "forget", turn["id"], "--only", "My door is green")
    assert "goes: «My door is green" in hafiz(*forget, "--preview")
    assert f"whose rest stays: {turn['id']}" in hafiz(*forget)
    assert re.search("I keep bees(?!.*green)", hafiz("memory", "list"))

    (tmp_path / "bad").write_text('{"text": "a"}\n{"text": "b", "at": "1/2/24"}')
    assert "Item 2, at" in hafiz("memory", "import", tmp_path / "bad")
    assert "Memory is full" in hafiz("say", "word " * 1100)
    assert "Memory is full" in hafiz("chat", input="word " * 1100)


def test_held_back_pieces_and_linked_facts_are_shown_with_what_to_do(capsys):
    turn = {"id": "t1", "kind": "episodic", "at": "2025-01-01", "text": "Hi", "project": "falcon"}
    turn |= {"held_back": ["Tea \x1b[2J"], "whole": False}
    fact = {"id": "f1", "kind": "semantic", "at": "2025-01-01", "text": "I like tea"}
    print_plan({"memories": [turn], "linked": [fact]})
    plan = r"(?s)project: falcon.*held back: «Tea \[2J».*would stay.*I like tea.*Nothing was"
    assert re.search(plan, capsys.readouterr().out)
    print_memories([turn])
    print_forgotten({"forgotten": ["f1"], "held_back": ["t1"]})
    assert capsys.readouterr().out.count("hafiz memory reject ID") == 2
