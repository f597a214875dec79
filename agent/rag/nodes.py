"""The steps of the `rag` graph. Each does its work and decides nothing: graph.py routes."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from functools import wraps
from itertools import chain, repeat, zip_longest

from langchain_core.language_models import BaseChatModel
from langgraph.runtime import Runtime

from agent import access
from agent.context import AnswerContext
from agent.models import chat_model
from agent.rag.access import named_in, readable
from agent.rag.evidence import Passage, cited_in, fault_in, numbered, renumbered, same, shown
from agent.rag.judging import Step, consult, faithfulness, running_step
from agent.rag.prompts import Analysis, Draft, Grades, Rewrite
from agent.rag.replies import fixed_reply
from agent.rag.retrieval import SHOWN, ranked, search
from agent.rag.review import must_write_privately
from agent.rag.state import (
    Options,
    Part,
    RagInput,
    RagState,
    Update,
    language_of,
    new_part,
)
from hafiz.marks import cited, without_marks
from store_config.settings import settings
from store_config.text import printable, words

MAX_QUESTION_CHARS = 2_000
MAX_PARTS = 4
MAX_PASSAGES = 10
HISTORY = 3
"""How many earlier questions and answers a follow-up can refer to."""

Node = Callable[[RagState, Runtime[AnswerContext]], Awaitable[Update]]


def _counted(node: Node) -> Node:
    """Add the node's model calls and tokens to the question's totals."""

    @wraps(node)
    async def run(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
        running_step.set(used := Step(state))  # each node runs in a context of its own
        update = await node(state, runtime)
        calls, tokens = state["llm_calls"] + used.calls, state["tokens"] + used.tokens
        return update | {"llm_calls": calls, "tokens": tokens}

    return run


async def start(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    """Check the request, save its options and clear what the thread's last question left."""
    request, user = access.validated(RagInput, state), access.user_of(state, runtime)
    question = printable(request["question"]).strip()
    if not 0 < len(question) <= MAX_QUESTION_CHARS:
        access.refuse("question_length", f"A question has 1 to {MAX_QUESTION_CHARS:,} characters.")
    options = _options(runtime)
    has_documents = await readable(runtime, user, options["collections"])
    return {
        "owner": user,
        "question": question,
        "question_id": uuid.uuid4().hex,
        "history": request.get("history", [])[-HISTORY:],
        "options": options,
        "model": options["model"],
        "parts": [new_part(question)],
        "route": "documents" if has_documents else "no_documents",
        "query": question,
        "status": None,
        "unclear": False,
        **dict.fromkeys(("answer", "clarification", "draft", "problem"), ""),
        **{name: [] for name in ("citations", "passages", "evidence")},
        **dict.fromkeys(("confidence", "faithfulness", "llm_calls", "tokens", "rewrites"), 0),
    }


def _options(runtime: Runtime[AnswerContext]) -> Options:
    context, config = runtime.context or AnswerContext(), settings()
    mode, threshold = context.mode, context.min_confidence
    # Skipping the check or lowering the threshold would be a way round a required review.
    if config.require_review != "off":
        mode, threshold = "adaptive" if mode == "linear" else mode, None
    return {
        "collection": context.collection,
        "collections": named_in(context),
        "mode": mode,
        "model": access.allowed_model(runtime),
        "max_retries": context.max_retries,
        "human_review": context.human_review,
        "language": context.language,
        "min_confidence": config.min_confidence if threshold is None else threshold,
    }


@_counted
async def analyze(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    """Make the question standard and standalone, split it into its parts, and classify it."""
    history = [{k: str(v)[:MAX_QUESTION_CHARS] for k, v in t.items()} for t in state["history"]]
    model, question = await _model(state, runtime), state["question"]
    analysis = await consult(model, Analysis, history=history, question=question)
    questions = list(dict.fromkeys(filter(None, map(_usable, analysis.questions)))) or [question]
    if len(questions) > MAX_PARTS:  # the rest share the last part, so that none goes unmentioned
        questions[MAX_PARTS - 1 :] = [" ".join(questions[MAX_PARTS - 1 :])[:MAX_QUESTION_CHARS]]
    return {
        "parts": [new_part(each) for each in questions],
        "route": analysis.route,
        "clarification": _usable(analysis.clarification),
    }


async def retrieve(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    """Search by meaning and by keyword, for each part's latest query."""
    # Rights are checked again, because a thread's owner can edit its state and jump to any node.
    names = await readable(runtime, access.user_of(state, runtime), state["options"]["collections"])

    async def find(part: Part) -> Part:
        return {**part, "candidates": await search(runtime, names, part["queries"][-1])}

    return {"parts": await asyncio.gather(*map(find, state["parts"]))}


async def rerank(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    """Order the candidates, and choose those that the model is shown."""
    parts: list[Part] = []
    for part in state["parts"]:
        ranking = [each._asdict() for each in await ranked(part["queries"][-1], part["candidates"])]
        parts.append({**part, "candidates": [], "ranking": ranking[:MAX_PASSAGES]})
    passages = state["passages"] or _best(parts, MAX_PASSAGES)[:MAX_PASSAGES]
    return {"parts": parts, "evidence": _best(parts, SHOWN), "passages": passages}


@_counted
async def grade(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    """Ask in one call which passages are relevant. One that the model does not name is not."""
    passages = numbered(state["evidence"])
    items = [
        {
            "question": part["question"],
            "passages": [shown(p) for b in _best([part], SHOWN) for p in passages if same(p, b)],
        }
        for part in state["parts"]
    ]
    relevant = (await consult(await _model(state, runtime), Grades, items=items)).relevant
    return {"evidence": [each for n, each in enumerate(state["evidence"], 1) if n in relevant]}


@_counted
async def generate(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    """Draft the answer. A second attempt is told what was wrong with the first."""
    parts, passages = state["parts"], numbered(state["evidence"])
    rejected = {"answer": state["draft"], "problem": state["problem"]}
    draft = await consult(
        await _model(state, runtime),
        Draft,
        passages=list(map(shown, passages)),
        question=state["question"],
        parts=[part["question"] for part in parts],
        **({"rejected": rejected} if state["problem"] else {}),
    )
    best = max(passage["score"] for passage in passages)
    confidence = best if draft.confidence is None else draft.confidence
    answered = draft.answerable and confidence >= (state["options"]["min_confidence"] or 0)
    text = printable(draft.answer).strip() if answered else ""
    update: Update = {"draft": text, "problem": text and fault_in(text, passages)}
    if text and not (cited(text) and words(without_marks(text))):
        update["problem"] = "It must state the answer and cite a passage, as in [1]."
    if text or confidence >= state["confidence"]:  # the output shows the most promising search
        update |= {"confidence": confidence, "passages": _best(parts, MAX_PASSAGES)[:MAX_PASSAGES]}
    route = draft.incomplete or "documents"  # what `refuse` will give as the reason
    return update | {"unclear": draft.unclear and not text, "faithfulness": 0, "route": route}


@_counted
async def check(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    """Have the model score the draft against the passages that it cites."""
    model, question = await _model(state, runtime), _standalone(state)
    citations = cited_in(state["draft"], numbered(state["evidence"]))
    score, problem = await faithfulness(model, question, state["draft"], citations)
    return {"faithfulness": score, "problem": problem}


@_counted
async def rewrite(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    """Ask for a new query for each part, in one call. A part that gets none keeps its ranking."""
    items = [
        {
            "question": part["question"],
            "tried": part["queries"],
            "nearest": [f"{p.get('heading', '')}: {p['text'][:100]}" for p in _best([part], 4)],
        }
        for part in state["parts"]
    ]
    model, problem = await _model(state, runtime), state["problem"]
    queries = (await consult(model, Rewrite, items=items, problem=problem)).queries
    parts = [
        {**part, "queries": [*part["queries"], query], "ranking": []}
        if query and words(query) not in map(words, part["queries"])
        else part
        for part, query in zip(
            state["parts"], chain(map(_usable, queries), repeat("")), strict=False
        )
    ]
    return {"parts": parts, "rewrites": state["rewrites"] + 1}


async def finish(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    answer, citations = renumbered(state["draft"], numbered(state["evidence"]))
    return _ending(state, "answered", answer) | {"citations": citations}


async def clarify(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    asked = state["clarification"]
    # Nothing checks this text against the documents, so it is used only if it is a question.
    is_question = asked.endswith(("?", "؟"))
    general = fixed_reply("ambiguous", language_of(state))
    return _ending(state, "clarify", asked if is_question else general)


async def refuse(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    reason = state["problem"] if "human_review" in state["trace"] else ""
    reply = fixed_reply(state["route"], language_of(state), reason)
    return _ending(state, "abstained", reply)


def _ending(state: RagState, status: str, answer: str) -> Update:
    return {
        "status": status,
        "answer": answer,
        "passages": sorted(state["passages"], key=lambda passage: -passage["score"]),
        "query": " ".join(part["queries"][-1] for part in state["parts"]),
        "history": [*state["history"], {"question": _standalone(state), "answer": answer}],
        "parts": [],
        "evidence": [],
        "draft": "",
    }


async def _model(state: RagState, runtime: Runtime[AnswerContext]) -> BaseChatModel:
    if must_write_privately(runtime):  # a client jumped here, with Command(goto=...)
        access.refuse("review", "Answers must be reviewed here. Ask the question again.")
    return await chat_model(access.allowed_model(runtime, state["options"]["model"]))


def _best(parts: list[Part], each: int) -> list[Passage]:
    """The best `each` passages of every part, interleaved, without duplicates."""
    found: list[Passage] = []
    for rank in zip_longest(*(part["ranking"][:each] for part in parts)):
        for entry in filter(None, rank):
            if not any(same(entry["passage"], other) for other in found):
                found.append(entry["passage"])
    return found


def _standalone(state: RagState) -> str:
    return " ".join(part["question"] for part in state["parts"])


def _usable(text: str) -> str:
    """A model's wording of a question, or an empty string if it has no words or is too long."""
    return printable(text).strip() if words(text) and len(text) <= MAX_QUESTION_CHARS else ""
