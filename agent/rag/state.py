"""The `rag` graph's state. Nodes run one at a time, so every field is overwritten, not merged."""

from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from agent.context import Mode
from agent.migrations import version_channel
from agent.rag.evidence import Citation, Passage
from agent.rag.migrations import RAG_STATE
from hafiz.providers.endings import Incomplete
from store_config.text import Language, conversation_language

Update = dict[str, Any]


class Candidate(TypedDict):
    """A passage with what each of the two searches made of it."""

    passage: Passage
    similarity: float
    keywords: float


class Part(TypedDict):
    """One of the separate questions in a message."""

    question: str
    queries: list[str]
    """The queries that were tried, oldest first."""
    candidates: list[Candidate]
    """What `retrieve` hands to `rerank`."""
    ranking: list[dict[str, Any]]
    """What the latest query found, best first, with its scores. Empty until it is searched for."""


class Exchange(TypedDict):
    question: str
    answer: str


class Options(TypedDict):
    """A copy of the run context, because a run that resumes after a pause arrives without it."""

    collection: str
    mode: Mode
    model: str
    max_retries: int
    human_review: bool
    min_confidence: float | None
    collections: list[str]
    language: NotRequired[Language | None]


class RagInput(TypedDict):
    question: str
    history: NotRequired[list[Exchange]]
    """What was asked before, for follow-ups. A thread keeps its own."""


class RagOutput(TypedDict):
    status: Literal["answered", "abstained", "clarify"] | None
    """None while the question waits for a review."""
    answer: str
    query: str
    citations: list[Citation]
    passages: list[Passage]
    confidence: float
    trace: list[str]
    model: str
    llm_calls: int
    tokens: int
    rewrites: int


class RagState(RagInput, RagOutput):
    version: Annotated[int, version_channel(RAG_STATE)]
    owner: str
    question_id: str
    options: Options
    parts: list[Part]
    route: Literal[
        "documents", "ambiguous", "off_topic", "no_documents", "rejected", "withdrawn", Incomplete
    ]
    """Where the question goes, or why it gets no answer."""
    clarification: str
    evidence: list[Passage]
    """The passages that the model is shown. The draft's marks count them from 1."""
    draft: str
    """The answer so far. Empty if the model found none."""
    problem: str
    """What is wrong with the draft, in words for the model. Empty if nothing is known to be."""
    unclear: bool
    """Whether the model declined because the question needs analysing first."""
    faithfulness: float


def language_of(state: RagState) -> Language:
    """The language of the graph's own sentences. Earlier questions count, as one may be short."""
    asked = [*(each["question"] for each in state.get("history", [])), state["question"]]
    return conversation_language(asked, state["options"].get("language"))


def new_part(question: str) -> Part:
    return {"question": question, "queries": [question], "candidates": [], "ranking": []}
