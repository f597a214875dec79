"""The `rag` graph's state. Nodes run one at a time, so every field is overwritten, not merged."""

from typing import Annotated, Any, Literal, NotRequired, TypeVar

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from agent.access import refuse
from agent.context import Mode
from agent.migrations import Format, version_channel

RAG_STATE = Format("question", migrations=[])

Update = dict[str, Any]
Stage = Literal["search", "grade", "generate", "check", "answered", "failed"]


class Passage(TypedDict):
    source: str
    text: str
    heading: NotRequired[str]
    page: NotRequired[int]
    score: float
    """How well it matches the query, from 0 to 1."""


class Citation(Passage):
    n: int


class Candidate(TypedDict):
    """A passage with what each of the two searches made of it."""

    passage: Passage
    similarity: float
    keywords: float


class Part(TypedDict):
    """One question of those that the user asked at once, and how far it has come."""

    question: str
    queries: list[str]
    """What was searched for, the latest last."""
    stage: Stage
    """The step that it waits for, or how it ended."""
    candidates: list[Candidate]
    """What `retrieve` hands to `rerank`."""
    passages: list[Passage]
    """What the most confident search found."""
    confidence: float
    evidence: list[Passage]
    """What the latest search found, narrowed down by each step."""
    draft: str
    cites: list[Citation]
    """The passages that the draft's marks name."""
    faithfulness: float


class Exchange(TypedDict):
    question: str
    answer: str


class Options(TypedDict):
    """The run context, pinned because a resumed run does not get it back."""

    collection: str
    mode: Mode
    model: str
    max_retries: int
    human_review: bool
    min_confidence: float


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
    llm_calls: int
    tokens: int
    rewrites: int


class RagState(RagInput, RagOutput):
    version: Annotated[int, version_channel(RAG_STATE)]
    owner: str
    question_id: str
    options: Options
    parts: list[Part]
    route: Literal["documents", "ambiguous", "off_topic", "no_documents", "rejected", "withdrawn"]
    clarification: str


def new_part(question: str) -> Part:
    return {
        "question": question,
        "queries": [question],
        "stage": "search",
        "candidates": [],
        "passages": [],
        "confidence": 0.0,
        "evidence": [],
        "draft": "",
        "cites": [],
        "faithfulness": 0.0,
    }


def at(state: RagState, stage: Stage) -> list[Part]:
    return [part for part in state["parts"] if part["stage"] == stage]


def advanced(state: RagState, stage: Stage, results: list[Part]) -> Update:
    """The update that replaces the parts at `stage` with `results`, in order."""
    new = iter(results)
    return {"parts": [next(new) if part["stage"] == stage else part for part in state["parts"]]}


T = TypeVar("T")


def validated(schema: type[T], value: object) -> T:
    """LangGraph does not check input against a TypedDict, so this does, in one clear line."""
    try:
        return TypeAdapter(schema).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        refuse("input", f"Invalid input at {'.'.join(map(str, problem['loc']))}: {problem['msg']}.")
