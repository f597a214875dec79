"""Nodes that write the answer and test it: generate and check."""

import asyncio

from langgraph.runtime import Runtime

from agent.context import Context
from agent.rag.calls import Calls, shown
from agent.rag.citations import cited, renumbered, unknown, unmarked
from agent.rag.grounding import is_quoted, support
from agent.rag.prompts import Draft, Verdict
from agent.rag.replies import LANGUAGE_NAMES
from agent.rag.retrieval import searched
from agent.rag.settings import rag_settings
from agent.rag.state import Citation, Part, RagState, Stage, Update, advanced, at
from agent.search.stopwords import content_words
from store_config.text import language, printable, words

_UNCHECKED_SUPPORT = 0.5
"""In linear mode, which cannot ask the model, this share of an answer's words must be sourced."""
_PARTLY_SUPPORTED = 0.5
"""The most that the prompt allows for an answer with an unsupported claim."""


async def generate(state: RagState, runtime: Runtime[Context]) -> Update:
    """Draft each part's answer. One that cites nothing, or a passage it was not given, is void."""
    calls = Calls(state, runtime)

    async def write(part: Part) -> Part:
        passages = part["evidence"]
        draft = await calls.fill(
            Draft,
            passages=[shown(passage, n) for n, passage in enumerate(passages, start=1)],
            question=part["question"],
            language=LANGUAGE_NAMES[language(state["question"])],
        )
        text = printable(draft.answer).strip()
        valid = cited(text) and not unknown(text, passages) and words(unmarked(text))
        if not (draft.answerable and valid):
            return {**part, "stage": "failed"}
        cites: list[Citation] = []
        text = renumbered(text, passages, cites)
        return _screened({**part, "draft": text, "cites": cites}, state)

    results = await asyncio.gather(*map(write, at(state, "generate")))
    return calls.totals | advanced(state, "generate", results)


def _screened(part: Part, state: RagState) -> Part:
    """Settle by its words alone a draft that is plainly invented, or quoted."""
    claim = part["draft"]
    for citation in part["cites"]:  # A file's name is no claim, though it may hold a year.
        claim = claim.replace(citation["source"], "") if "." in citation["source"] else claim
    asked = f"{state['question']}\n{part['question']}"  # A follow-up has more in its full form.
    share = support(claim, asked, [searched(each) for each in part["cites"]])
    mode, texts = state["options"]["mode"], [each["text"] for each in part["cites"]]
    stage: Stage = "check"
    if mode == "linear":
        stage = "answered" if share is None or share >= _UNCHECKED_SUPPORT else "failed"
    elif share == 0:
        stage = "failed"
    elif share == 1 and mode == "adaptive" and is_quoted(part["draft"], texts):
        stage = "answered"
    return {**part, "faithfulness": share or 0.0, "stage": stage}


async def check(state: RagState, runtime: Runtime[Context]) -> Update:
    """Have the model score each draft against the passages that it cites."""
    calls = Calls(state, runtime)

    async def score(part: Part) -> Part:
        verdict = await calls.fill(
            Verdict,
            passages=[shown(citation, citation["n"]) for citation in part["cites"]],
            question=part["question"],
            answer=part["draft"],
        )
        score, said = verdict.faithfulness, set(content_words(unmarked(part["draft"])))
        # Models name an unsupported claim and still give 0.8. They also write "none" there.
        if score < 1 and said.intersection(content_words(" ".join(verdict.unsupported))):
            score = min(score, _PARTLY_SUPPORTED)
        passed = score > 0 and score >= rag_settings().min_faithfulness
        return {**part, "faithfulness": score, "stage": "answered" if passed else "failed"}

    results = await asyncio.gather(*map(score, at(state, "check")))
    return calls.totals | advanced(state, "check", results)
