"""Comparing a run with a saved one."""

import json

import pytest

from hafiz.client import Failure
from hafiz.evaluation.chat import conversation_tables, summarise
from hafiz.evaluation.saved import CONVERSATIONS, MEMORY, QUESTIONS, read_saved


def talk(name, right, tokens=100):
    turn = {"llm_calls": 1, "tokens": tokens, "tools": [], "first_token_seconds": 1}
    return {"id": str(name), "kind": "k", "right": right, "error": None, "turns": [turn]}


def question(text, score, answers=("x",)):
    row = {"question": text, "answers": list(answers), "fault": None if score else "Missed"}
    return row | {"scores": {"r_at_1": (score, 1)}}


@pytest.fixture
def saved(tmp_path):
    def saved(result, *arguments, encoding="utf-8"):
        (tmp_path / "old.json").write_text(json.dumps(result), encoding)
        return read_saved(tmp_path / "old.json", *arguments)

    return saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])  # as PowerShell's > writes it
def test_conversations_are_paired_by_id_whatever_their_order(saved, encoding):
    old = [talk(n, n < 10, 100 * n) for n in range(21)]
    new = [talk("new", False), *(talk(n, n > 0, 100 * n - 5) for n in reversed(range(20)))]
    found = saved({"results": old}, CONVERSATIONS, new, encoding=encoding).against(new, 0)
    assert (found["paired"], found["only_saved"], found["only_now"]) == (20, 1, 1)
    assert (len(found["now_right"]), found["now_wrong"]) == (10, ["0"])
    accuracy, calls, tokens = found["comparisons"]
    assert (accuracy["saved"], accuracy["now"], accuracy["verdict"]) == (0.5, 0.95, "higher")
    assert calls["verdict"] == "not shown"
    assert (tokens["low"], tokens["high"]) == (-5, -5)
    table = conversation_tables(summarise(new) | {"against": found})[-1]
    assert table.rows[0][:4] == ["Accuracy", "0.500", "0.950", "+0.450"]
    assert "Now wrong: 0." in table.note


def test_a_question_is_the_same_while_its_reference_is(saved):
    old = {"results": [question("a", 0), question("a", 1), question("b", 1)]}
    new = [question("a", 1), question("a", 1), question("b", 0, answers=[])]
    found = saved({"linear": old}, QUESTIONS, new, "agentic").against(new, 0)
    assert (found["run"], found["paired"], found["now_right"]) == ("old.json (linear)", 2, ["a"])
    assert found["comparisons"][0]["difference"] == 0.5


ASKED = {"results": [question("a", 1)]}


@pytest.mark.parametrize(
    ("result", "kind", "mode", "cause"),
    [
        ({"results": [talk("other", True)]}, CONVERSATIONS, None, "none of these conversations"),
        ({"results": [talk("a", True)]}, QUESTIONS, "linear", "not a saved run of questions"),
        ({"linear": ASKED}, CONVERSATIONS, None, "not a saved run of conversations"),
        (ASKED, MEMORY, None, "not a saved run"),
        ([], QUESTIONS, "linear", "not a saved run"),
        ({"linear": ASKED, "agentic": ASKED}, QUESTIONS, "adaptive", "and not adaptive"),
    ],
)
def test_the_wrong_file_is_refused_before_the_run(saved, result, kind, mode, cause):
    with pytest.raises(Failure, match=cause):
        saved(result, kind, [{"id": "a", **question("a", 1)}], mode)
