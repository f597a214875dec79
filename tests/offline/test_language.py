"""A word or two can be Arabic and Persian alike, so they do not choose a notice's language."""

import pytest

from agent.offline import passages
from agent.offline.phrases import SAYS
from agent.rag.replies import fixed_reply
from tests.support.graphs import on

SHORT, ARABIC = "سعر؟", "ما هو سعر الغرفة في الفندق؟"


@pytest.mark.parametrize(("before", "interface"), [([ARABIC], None), ([], "ar")])
async def test_the_rag_graph_declines_in_the_conversations_language(empty, before, interface):
    for question in (*before, SHORT):
        output = await empty.ask(question, on("t"), language=interface)
    assert output["answer"] == fixed_reply("no_documents", "ar")


async def test_the_assistant_goes_by_the_interface_until_there_is_a_sentence(hafiz):
    assert (await hafiz.say(SHORT, language="ar")).startswith(SAYS["unknown"]["ar"])


async def test_a_passages_missing_words_are_named_in_the_conversations_language(
    hafiz, library, monkeypatch
):
    monkeypatch.setattr(passages, "_GATE_IF_A_WORD_IS_MISSING", 0)
    monkeypatch.setattr(passages, "OFFLINE_GATE", 0)
    reply = await hafiz.say("unpaid parental leave?", language="ar")
    assert SAYS["missing"]["ar"].format("unpaid") in reply
