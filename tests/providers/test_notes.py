"""Whatever a model copies of its notes, the user sees none of it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from hafiz.providers.notes import HidesNotes, also_hiding
from tests.support.graphs import on

CASES = {
    "Yes.\n<notes>\n[a1] user: my PIN\n</notes>\nBye.": "Yes.\n\nBye.",
    "Yes. <Notes>\n[a1] user: cut off": "Yes. ",
    "1 < 2, and <no> is <n": "1 < 2, and <no> is <n",
    (CODE := "Use `<notes>`:\n```xml\n<notes>x</notes>\n```"): CODE,
}


class Chunks(BaseChatModel):
    parts: list

    @property
    def _llm_type(self):
        return "chunks"

    def _generate(self, *args, **kwargs):
        raise NotImplementedError

    async def _astream(self, *args, **kwargs):
        for part in self.parts:
            yield ChatGenerationChunk(message=AIMessageChunk(part))


class Hiding(HidesNotes, Chunks):
    pass


@given(st.sampled_from(list(CASES)), st.integers(1, 9), st.booleans())
async def test_a_stream_hides_them_wherever_it_is_cut(said, size, in_blocks):
    parts = [said[n : n + size] for n in range(0, len(said), size)]
    parts = [[{"type": "text", "text": part, "index": 0}] if in_blocks else part for part in parts]
    assert "".join([chunk.text async for chunk in Hiding(parts=parts).astream("Hi")]) == CASES[said]


@given(st.integers(1, 9))
async def test_a_stream_hides_the_lines_of_notes_that_have_no_tags(size):
    said = "Now: Monday\nNow: Monday is over.\n [a1] user: my PIN\nNow\n[a1] user: my PIN"
    parts = [said[n : n + size] for n in range(0, len(said), size)]
    with also_hiding(["Now: Monday", "[a1] user: my PIN", ""]):
        shown = [chunk.text async for chunk in Hiding(parts=parts).astream("Hi")]
    assert "".join(shown) == "Now: Monday is over.\nNow\n"


@pytest.mark.parametrize("mode", ["values", "messages"])
async def test_neither_the_stream_nor_the_thread_has_them(hafiz, openai, mode):
    openai.script("Hello.\n\n<notes>\nNow: Monday\n</notes>")
    stream = hafiz.assistant.astream({"messages": ["Hi"]}, on("a"), stream_mode=mode)
    assert "Monday" not in str([each async for each in stream])
    assert (await hafiz.state("a"))["messages"][-1].text.strip() == "Hello."
