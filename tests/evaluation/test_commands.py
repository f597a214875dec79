"""Both commands against a real server, which must be left as they found it."""

import asyncio
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from hafiz.client import connect
from hafiz.server.files import STORE
from tests.support.langsmith_mock import LangSmithMock
from tests.support.openai_mock import Error, OpenAIMock, text_of
from tests.support.server import ROOT, Server

pytestmark = [pytest.mark.slow, pytest.mark.needs("agent/offline", "hafiz/ingestion")]

EXAMPLES = ROOT / "examples" / "eval"
CONVERSATION = EXAMPLES / "conversation.json"
MINE = {"source": "leave.md", "text": "Our own copy: annual leave is 99 days."}
QUESTIONS = """question;answer;doc
How many days of annual leave do I get?;26 days;leave
How long does a password have to be?;14 characters;equipment
Who won the football match?;;
"""


@pytest.fixture(scope="module")
def model():
    with OpenAIMock() as mock:
        yield mock


@pytest.fixture(scope="module")
def langsmith():
    with LangSmithMock() as mock:
        yield mock


@pytest.fixture(scope="module")
def server(tmp_path_factory, model, langsmith):
    env = model.env | langsmith.env | {"HAFIZ_MODEL": "offline"}
    server = Server(tmp_path_factory.mktemp("server"), env=env)
    del server.env["LANGSMITH_TRACING"]  # A key alone must not start tracing
    with server:
        run(server, "ingest", {"documents": [MINE]})
        yield server
    assert not [request for request in langsmith.requests if "/runs" in request]


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "hafiz/samples/handbook", tmp_path, dirs_exist_ok=True)
    (tmp_path / "questions.csv").write_text(QUESTIONS)
    return tmp_path


def run(server, graph, request, token=None):
    async def call():
        async with connect(server.url, token) as connection:
            return await connection.run(graph, request)

    return asyncio.run(call())


def as_json(server, *args):
    done = server.cli(*args, "--json")
    assert done.returncode == 0, done.stderr
    assert "may be left" not in done.stderr
    return json.loads(done.stdout)


def stored(server):
    """The text of every record in the server's store."""
    with closing(sqlite3.connect(server.data_dir / STORE)) as database:
        return str(database.execute("SELECT value FROM store").fetchall())


def test_modes_are_compared_in_a_collection_that_is_removed(server, folder):
    result = as_json(
        server, "eval", folder, "--mode", "linear", "--mode", "Agentic", "--save", "a.json"
    )
    assert list(result) == ["linear", "agentic"]
    for mode in result.values():
        perfect = ("r_at_1", "mrr_at_10", "citation_precision", "abstention_f1", "answer_rate")
        assert [mode[metric] for metric in perfect] == [1] * 5
        assert 0 < mode["answer_f1"] < 1
        assert mode["setup"]["documents"] == 4  # The question file is not one
    assert result["linear"]["llm_calls_max"] == 1 < result["agentic"]["llm_calls"]
    calls = next(c for c in result["agentic"]["comparisons"] if c["metric"] == "llm_calls")
    assert calls["difference"] > 0
    assert "99 days" not in json.dumps(result)
    assert "99 days" in stored(server)
    assert "26 days" not in stored(server)
    assert "agentic against linear" in (server.home / "hafiz-eval.html").read_text("utf-8")

    again = server.cli("eval", folder, "--mode", "linear", "--against", "a.json").stdout
    assert re.search(r"(?s)linear against a.json \(linear\).*R@1 +1.000 +1.000 +\+0.000", again)
    assert "against a.json" in (server.home / "hafiz-eval.html").read_text("utf-8")


def test_the_threshold_is_fitted_on_one_part_and_applied_to_the_other(server):
    options = ["--leave-out", 0.25, "--fit", 0.5]
    result = as_json(server, "eval", EXAMPLES, *options, "--mode", "linear")["linear"]
    assert "with the model <bdi>offline" in (server.home / "hafiz-eval.html").read_text("utf-8")
    assert result["questions"] + result["setup"]["fitted_on"] == 22
    assert 0 <= result["threshold"] < 1
    [left_out] = result["setup"]["left_out"]
    for row in result["results"]:
        assert left_out not in {passage["source"] for passage in row["passages"]}
        assert row["doc"] != left_out or not row["answers"]
        assert row["status"] != "answered" or row["confidence"] >= result["threshold"]


def test_a_failed_run_counts_and_a_models_tokens_are_reported(server, model, folder):
    draft = json.dumps({"answerable": True, "answer": "26 days [1]"})
    model.reply = lambda request: Error(400) if "How long does" in text_of(request) else draft
    result = as_json(server, "eval", folder, "--mode", "linear", "--model", "openai:mock")["linear"]
    assert (result["failed"], result["answer_rate"], result["answer_f1"]) == (1, 0.5, 0.5)
    assert [row["tokens"] for row in result["results"]] == [15, None, 15]


def test_when_every_run_fails_the_table_is_followed_by_the_cause(server, folder):
    done = server.cli("eval", folder, "--model", "nonsense:model")
    assert done.returncode == 1
    assert re.search(r"Failed runs +3", done.stdout)
    assert done.stderr.splitlines()[-1].startswith("hafiz: Every run failed.")
    assert "26 days" not in stored(server)


def test_memory_is_scored_under_a_user_who_is_then_erased(server, model):
    model.requests.clear()
    model.reply = lambda request: "Pesteh" if "Pesteh" in text_of(request, "user") else "No idea"
    result = as_json(
        server, "eval-memory", CONVERSATION, "--model", "openai:mock", "--concurrency=1"
    )
    assert (result["questions"], result["unscored"], result["failed"]) == (4, 1, 0)
    assert result["categories"]["single-hop"]["recall_at_10"] == 1
    assert result["categories"]["single-hop"]["answer_accuracy"] == 1
    assert result["categories"]["temporal"]["answer_accuracy"] == 0
    assert sum("What does Mina grow?" in text_of(request) for request in model.requests) == 1
    assert "Pesteh" not in stored(server)


def test_with_authentication_the_callers_memory_is_never_used(tmp_path, folder):
    """The same server traces, as the usual variables ask it to."""
    env = {"HAFIZ_AUTH_SECRET": "a secret of the test, 32 or more characters long"}
    with LangSmithMock() as langsmith:
        env |= langsmith.env | {"LANGSMITH_TRACING": "true"}
        with Server(tmp_path / ".server", env=env) as server:
            token = server.env["HAFIZ_TOKEN"] = server.cli("token", "sara").stdout.strip()
            items = [{"text": "I like figs.", "at": "2025-01-01T00:00:00Z", "ref": "mine"}]
            run(server, "memory", {"action": "import", "items": items}, token)

            assert as_json(server, "eval-memory", CONVERSATION)["recall_at_10"] > 0
            assert "admin scope" in server.cli("eval", folder).stderr
            del server.env["HAFIZ_AUTH_SECRET"]
            assert "Set HAFIZ_AUTH_SECRET" in server.cli("eval-memory", CONVERSATION).stderr
            assert "figs" in stored(server)
            assert "Pesteh" not in stored(server)
    roots = [each for each in langsmith.all("runs") if "parent_run_id" not in each]
    labelled = {r["name"] for r in roots if r["extra"]["metadata"].get("evaluation")}
    assert labelled == {"memory", "ingest"}
