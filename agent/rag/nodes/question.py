"""Nodes that work on the question: start, analyze and rewrite."""

import uuid
from collections import Counter
from itertools import chain, repeat
from typing import Any

from langgraph.runtime import Runtime

from agent.access import allowed_model, refuse, user_of
from agent.context import Context, context_of
from agent.models import OFFLINE
from agent.rag.calls import Calls
from agent.rag.collection import open_collection, require_reader
from agent.rag.confidence import MODEL_GATE, OFFLINE_GATE
from agent.rag.prompts import Analysis, Rewrite
from agent.rag.questions import MAX_PARTS
from agent.rag.replies import LANGUAGE_NAMES
from agent.rag.settings import rag_settings
from agent.rag.state import (
    Options,
    Part,
    RagInput,
    RagState,
    Update,
    advanced,
    at,
    new_part,
    validated,
)
from store_config.text import language, printable, words

MAX_QUESTION_CHARS = 2_000
HISTORY = 3


async def start(state: RagState, runtime: Runtime[Context]) -> Update:
    """Check the request, pin its options and forget the last question's working."""
    request = validated(RagInput, state)
    question = printable(request["question"]).strip()
    if not 0 < len(question) <= MAX_QUESTION_CHARS:
        refuse("question_length", f"A question has 1 to {MAX_QUESTION_CHARS:,} characters.")
    options = _options(runtime)
    user = user_of(state, runtime)
    require_reader(runtime, user, options["collection"])
    collection = await open_collection(runtime, options["collection"])
    return {
        "owner": user,
        "question": question,
        "question_id": uuid.uuid4().hex,
        "history": request.get("history", [])[-HISTORY:],
        "options": options,
        "parts": [new_part(question)],
        "route": "documents" if collection.records else "no_documents",
        "clarification": "",
        "status": None,
        "answer": "",
        "query": question,
        "citations": [],
        "passages": [],
        "confidence": 0.0,
        "llm_calls": 0,
        "tokens": 0,
        "rewrites": 0,
    }


def _options(runtime: Runtime[Context]) -> Options:
    context, model = context_of(runtime), allowed_model(runtime)
    default = OFFLINE_GATE if model == OFFLINE else MODEL_GATE
    gate = default if (setting := rag_settings().min_confidence) is None else setting
    mode, wanted = context.mode, gate if context.min_confidence is None else context.min_confidence
    if rag_settings().require_review != "off":
        # Skipping the check or lowering the gate would be a way round the review.
        mode, wanted = "adaptive" if mode == "linear" else mode, max(wanted, gate)
    return {
        "collection": context.collection,
        "mode": mode,
        "model": model,
        "max_retries": context.max_retries,
        "human_review": context.human_review,
        "min_confidence": wanted,
    }


async def analyze(state: RagState, runtime: Runtime[Context]) -> Update:
    """Make the question standard and standalone, split it into its parts, and choose a route."""
    calls, question = Calls(state, runtime), state["question"]
    analysis = await calls.fill(
        Analysis,
        history=[
            {k: str(text)[:MAX_QUESTION_CHARS] for k, text in turn.items()}
            for turn in state["history"]
        ],
        question=question,
        language=LANGUAGE_NAMES[language(question)],
    )
    questions = list(dict.fromkeys(filter(None, map(_usable, analysis.questions)))) or [question]
    if len(questions) > MAX_PARTS:  # The rest share the last part, so that none goes unmentioned.
        questions[MAX_PARTS - 1 :] = [" ".join(questions[MAX_PARTS - 1 :])[:MAX_QUESTION_CHARS]]
    parts = [new_part(each) for each in questions]
    if len(parts) == 1:  # Adaptive mode has searched for it already.
        parts = [{**_with_query(state["parts"][0], questions[0]), "question": questions[0]}]
    return calls.totals | {
        "parts": parts,
        "route": analysis.route,
        "clarification": _usable(analysis.clarification),
    }


async def rewrite(state: RagState, runtime: Runtime[Context]) -> Update:
    """Find other words for the parts that are still unanswered, all in one call."""
    calls, failed = Calls(state, runtime), at(state, "failed")
    queries = (await calls.fill(Rewrite, items=[_attempt(part) for part in failed])).queries
    padded = chain(map(_usable, queries), repeat(""))
    results = [_with_query(part, query) for part, query in zip(failed, padded, strict=False)]
    return calls.totals | advanced(state, "failed", results) | {"rewrites": state["rewrites"] + 1}


def _with_query(part: Part, query: str) -> Part:
    """The part, waiting for a search with this query unless that was tried."""
    tried = part["queries"] if part["stage"] == "failed" else []
    if not query or words(query) in map(words, tried):
        return part
    return {**part, "queries": [*tried, query], "stage": "search"}


def _attempt(part: Part) -> dict[str, Any]:
    nearest = part["passages"][:5]
    languages = Counter(language(passage["text"]) for passage in nearest)
    usual = languages.most_common(1)[0][0] if nearest else language(part["question"])
    return {
        "question": part["question"],
        "tried": part["queries"],
        "documents_language": LANGUAGE_NAMES[usual],
        "headings": list(dict.fromkeys(p["heading"] for p in nearest if "heading" in p)),
    }


def _usable(text: str) -> str:
    """A model's wording of a question, or nothing if it is empty or runs on."""
    return printable(text).strip() if words(text) and len(text) <= MAX_QUESTION_CHARS else ""
