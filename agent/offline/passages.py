"""The passages of attachments and documents that match a question, whole, as search results."""

from collections.abc import Mapping, Sequence
from itertools import chain, dropwhile, repeat
from typing import Any

import numpy as np
from langchain_core.messages import ToolMessage
from langgraph.runtime import get_runtime

from agent.access import user_of
from agent.context import Context, context_of
from agent.offline.colloquial import as_written
from agent.offline.confidence import OFFLINE_GATE, Ranking, confidence, coverage
from agent.offline.questions import subject_words
from agent.rag.access import has_readable, named_in, readable
from agent.rag.evidence import Passage, with_heading
from agent.rag.keywords import KeywordIndex
from agent.rag.retrieval import CLEAR, ranked, search, shortlist
from agent.rag.state import Candidate
from hafiz.marks import escaped
from hafiz.splitting import split
from store_config.embeddings import embeddings
from store_config.text import language, words

_MOST, _NEAR = 3, 0.5  # how many are shown, and what share of the best one's score they need
_GATE_IF_A_WORD_IS_MISSING = 0.7  # The encoders take "study leave" for annual leave.


async def candidates(query: str) -> list[Candidate]:
    """Search the documents directly. The tool would report a miss to the admins."""
    runtime = get_runtime(Context)
    user, named = user_of({}, runtime), named_in(context_of(runtime))
    allowed = [name for name in named if await has_readable(runtime, user, [name])]
    return await search(runtime, await readable(runtime, user, allowed), query)


async def is_search(text: str) -> bool:
    """Whether a few words with no full stop, such as "parental leave", find a passage."""
    if len(words(text)) > 8 or text.endswith((".", "!")) or not subject_words(text):
        return False
    ranking = await ranked(query := as_written(text), await candidates(query))
    return bool(await shown(query, text, [each._asdict() for each in ranking]))


def in_documents(result: ToolMessage | None) -> Ranking:
    """The ranking in a search's result. Candidates that it did not show have only their scores."""
    found = result.artifact if result else {}
    passages = chain(found.get("citations", []), repeat({"score": -1}))
    return [
        {"passage": each, "similarity": similarity, "keywords": keywords, "logit": logit}
        for each, (similarity, keywords, logit) in zip(passages, found.get("scores", []))  # noqa: B905
    ]


async def in_files(query: str, files: Sequence[Mapping[str, str]]) -> Ranking:
    """Attachments are in no index, so they are searched here, in the way that documents are."""
    found = [
        Passage(source=file["name"], text=text, heading=heading, score=0)
        for file in files
        for text, heading, _ in split(file["text"])
    ]
    if not found:
        return []
    texts, index = list(map(with_heading, found)), KeywordIndex()
    for text in texts:
        index.add(text, text)
    shared = index.search(query, len(texts))
    asked, *vectors = await embeddings.aembed_documents([query, *texts])
    candidates = [
        Candidate(passage=each, similarity=float(np.dot(asked, v)), keywords=shared.get(text, 0))
        for each, text, v in zip(found, texts, vectors, strict=True)
    ]
    return [each._asdict() for each in await ranked(query, shortlist(query, candidates))]


def score(ranking: Ranking) -> float:
    return float(ranking[0]["passage"]["score"]) if ranking else 0


async def shown(
    query: str, asked: str, ranking: Ranking, lacks: str = "{}", *, always: bool = False
) -> list[str]:
    """The closest passages as Markdown blocks, or no blocks if they do not seem to fit.

    The query's words that the passages lack come last, in the sentence `lacks`.
    """
    if named := [each["passage"] for each in ranking if _is_named(each["passage"], query)]:
        return list(map(_quotation, named[:_MOST]))
    first = [each["passage"] for each in ranking[:_MOST]]
    if not (closest := [each for each in first if each["score"] >= _NEAR * score(ranking)]):
        return []
    text = "\n".join(f"{each['source']} {with_heading(each)}" for each in closest)
    typed = query.split() if language(closest[0]["text"]) == language(query) else []
    missing = [
        word.strip("?؟.,،()")
        for word in typed
        if any(coverage({term}, text) < 0.75 for term in subject_words(word))
    ]
    gate = _GATE_IF_A_WORD_IS_MISSING if missing and score(ranking) < CLEAR else OFFLINE_GATE
    # Confidence rests on a lead over other passages, of which a short attachment has too few.
    always |= "n" not in closest[0] and bool(typed) and not missing
    if not always and (await confidence(query, ranking, asked))[0] < gate:
        return []
    lacking = lacks.format(escaped(", ".join(missing)))
    return [*map(_quotation, closest), *[lacking] * bool(missing)]


def _is_named(passage: Mapping[str, Any], query: str) -> bool:
    """Whether the query is its heading, which may be numbered."""
    heading = words(as_written(passage.get("heading", "").split(" › ")[-1]))
    return bool(heading) and words(query) in (heading, list(dropwhile(str.isdigit, heading)))


def _quotation(passage: Mapping[str, Any]) -> str:
    """A passage as a Markdown quotation, followed by its mark or its attachment's name."""
    text = passage["text"] + "\n```" * (passage["text"].count("```") % 2)
    mark = f"[{passage['n']}]" if "n" in passage else escaped(f"({passage['source']})")
    gap = "\n\n" if "\n" in text else " "
    return "\n".join(f"> {line}".rstrip() for line in (escaped(text) + gap + mark).splitlines())
