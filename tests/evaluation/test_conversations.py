"""`hafiz eval` on conversations."""

import json
import re
from datetime import UTC, datetime

import pytest

from hafiz.client import Failure
from hafiz.evaluation.conversations import History, Turn, read_conversations
from tests.support.openai_mock import OpenAIMock, call, text_of
from tests.support.server import ROOT, Server


def line(id, kind, *turns, **more):
    return json.dumps({"id": id, "kind": kind, "turns": turns} | more)


def test_digits_and_separators_do_not_count():
    turn = Turn(say="?", expect=[r"\b7975\b", "12, 345"], never="no")
    assert turn.faults("۷٬۹۷۵ and 12, 345") == []
    assert turn.faults("no: 7,97 and 12, 345") == [r"lacks \b7975\b", "has no"]


@pytest.mark.parametrize("folder", [".", "history"])
def test_a_file_as_people_save_it_reads_like_the_example(tmp_path, folder):
    example = ROOT / "examples/conversations" / folder / "conversations.jsonl"
    text = example.read_text(encoding="utf-8").replace('"say"', '"Say"').replace("\n", "\r\n\r\n")
    (tmp_path / "c").write_bytes(text.encode("utf-8-sig"))
    assert read_conversations(tmp_path / "c") == read_conversations(example)


def test_a_history_is_dated_back_and_keeps_its_order():
    history = History(
        facts=[{"text": "A", "always": True}, "B"], turns=[{"say": "C", "days_ago": 1}]
    )
    first, second, turn = history.to_import(datetime(2030, 3, 31, tzinfo=UTC))
    assert (first["always"], second["always"], first["at"][:10]) == (True, False, "2030-03-01")
    assert datetime.fromisoformat(first["at"]) < datetime.fromisoformat(second["at"])
    assert (turn["kind"], turn["text"], turn["at"][:10]) == ("episodic", "C", "2030-03-30")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (line("a", "k", {"say": "Hi", "expected": ["x"]}), "line 2: expected"),
        (line("a", "k", {"say": "Hi", "expect": ["("]}), "line 2: expect: .*regular expression"),
        (line("a", "k", {"say": "Hi"}), 'line 2: no turn has "expect"'),
        (line("a", "k", {"say": "Hi", "never": "x"}, history={"fact": []}), "line 2: fact"),
        ('{"id": ', "line 2"),
    ],
)
def test_a_bad_line_is_named(tmp_path, bad, cause):
    (tmp_path / "c").write_text(line("ok", "k", {"say": "Hi", "never": "x"}) + f"\n{bad}")
    with pytest.raises(Failure, match=cause):
        read_conversations(tmp_path / "c")


@pytest.mark.slow
@pytest.mark.needs("hafiz/ingestion")
def test_it_reports_right_answers_calls_and_tokens_and_cleans_up(tmp_path):
    def reply(request):
        if text_of(request, "tool"):
            return "It is 1,250 [1]."
        if text_of(request, "user").startswith("Fee?"):
            return call("search_documents", question="fee")
        return "Tea." if "I like tea" in text_of(request) else "No idea."

    (tmp_path / "set/corpus").mkdir(parents=True)
    (tmp_path / "set/corpus/fees.md").write_text("The fee is 1250.")
    asks = {"thread": 2, "say": "What do I like?", "expect": ["Tea"]}
    lines = [
        line("told", "memory", {"thread": 1, "say": "I like tea"}, asks),
        line("not told", "memory", asks),
        line("a fact", "history", asks, history={"facts": ["I like tea"]}),
        line("a reply", "history", asks, history={"turns": [{"say": "Hi", "reply": "I like tea"}]}),
        line("fee", "look-up", {"thread": 1, "say": "Fee?", "expect": ["1250", r"\[1\]"]}),
    ]
    (tmp_path / "set/conversations.jsonl").write_text("\n".join(lines))
    with OpenAIMock(reply) as mock, Server(tmp_path, env=mock.env) as server:
        result = json.loads(server.cli("eval", "set", "--json", "--save", "a.json").stdout)
        again = server.cli("eval", "set", "--against", "a.json").stdout
        assert re.search(r"(?s)look-up.*against a.json.*Accuracy +0.800 +0.800", again)
        assert "eval-" not in server.cli("users", "list").stdout
    assert [row["right"] for row in result["results"]] == [True, False, True, True, True]
    assert result["by_kind"]["memory"] == {"conversations": 2, "right": 1, "failed": 0}
    assert (result["llm_calls"], result["llm_calls_document_turn"]) == (7 / 6, 2)
    assert (result["tokens"], result["first_token_seconds"] > 0) == (17.5, True)
