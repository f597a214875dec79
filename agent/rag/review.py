"""Pausing for a person to approve, edit or reject a draft. The assistant and `rag` both use it.

A thread's owner can read its state, so the draft waits in the store. They decide on it themselves,
unless the operator requires reviews: then it joins the queue in agent/review.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore

from agent.access import AnyRuntime, may, store_of, thread_of
from agent.rag.access import reference, unchanged
from agent.rag.evidence import Citation, cited_in, place
from agent.rag.replies import fixed_reply
from agent.records import RECORD, key_of
from agent.review import queue
from hafiz.decisions import forms
from hafiz.marks import cited, without_marks
from hafiz_memory.formats import stamped
from store_config.identity import OPEN
from store_config.namespaces import private_namespace
from store_config.settings import settings
from store_config.text import language, printable, words

MAX_ANSWER_CHARS = 20_000
_WAITING = "An admin other than the asker must answer this: hafiz review"
_REPLACED = (
    "The answer was not sent: a passage that it cites has been changed or removed since it was "
    "drafted. The asker is told to ask again."
)

_is_private = contextvars.ContextVar("is_private", default=False)

T = TypeVar("T")


@dataclass
class Draft:
    id: str
    """What it answers: a message of the thread, or a question's id."""
    question: str
    text: str
    """Empty if the model found no answer."""
    score: float
    sources: list[Citation]
    working: dict[str, Any] = field(default_factory=dict)
    """Any state that the caller needs back after the pause."""


class Outcome(NamedTuple):
    draft: Draft
    text: str
    """What the reviewer released."""
    why_not: str = ""
    """If no text was released, the name of the reply in replies.py that says why."""
    reason: str = ""
    """What the reviewer wrote as they rejected it."""


def is_on(asked_for: bool) -> bool:
    """Whether an answer may have to wait for a person, by the caller's wish or the operator's."""
    return asked_for or settings().require_review != "off"


def is_required(runtime: Runtime[Any]) -> bool:
    """Whether the operator requires reviews, on a server that tells its users apart."""
    return is_on(False) and runtime.server_info is not None and not may(runtime, OPEN)


def must_write_privately(runtime: Runtime[Any]) -> bool:
    """Whether a draft must be kept out of this run's state and streams, which the asker sees."""
    return is_required(runtime) and not _is_private.get()


async def privately(work: Coroutine[Any, Any, T], config: RunnableConfig | None = None) -> T:
    """Run `work` under `config` and not this run's own, so that none of it is streamed."""
    context = contextvars.copy_context()
    context.run(var_child_runnable_config.set, config)
    context.run(_is_private.set, True)
    return await asyncio.create_task(work, context=context)


async def reviewed(
    runtime: Runtime[Any],
    user: str,
    context: dict[str, Any],
    draft_id: str,
    write: Callable[[], Awaitable[Draft | T]],
) -> Outcome | T:
    """Have a draft written, and pause until a person has decided on it.

    A node runs again from its start when it resumes, but `write` is called only once. If it gives
    anything but a draft, that needs no review and is returned.
    """
    store, thread = store_of(runtime), thread_of(runtime)
    draft = await load_draft(store, user, thread)
    if not draft or draft.id != draft_id:
        if not isinstance(written := await write(), Draft):
            return written
        draft = await _save_draft(store, user, thread, written)

    decision = await _decision_on(draft, user, context, runtime)
    await store.adelete(private_namespace(user, "drafts"), str(thread))
    if decision.type == "reject":
        return Outcome(draft, "", "rejected" if draft.text else "documents", decision.reason)
    if (text := _released(draft, decision)) in ("", _no_answer(draft)):
        return Outcome(draft, "", "rejected" if draft.text else "documents")
    if await _cites_replaced(text, draft, runtime):
        return Outcome(draft, "", "withdrawn")
    return Outcome(draft, text)


async def load_draft(store: BaseStore, user: str, thread: str | None) -> Draft | None:
    item = await store.aget(private_namespace(user, "drafts"), str(thread))
    return Draft(**RECORD.upgrade(item.value)["draft"]) if item else None


async def _save_draft(store: BaseStore, user: str, thread: str | None, draft: Draft) -> Draft:
    """A thread has one draft at most, so one that was abandoned is replaced by the next.

    It is read back before it is returned. A ticket is a hash of the draft, and Postgres reorders a
    record's keys, so the run that resumes would otherwise compute another ticket.
    """
    record = stamped({"draft": asdict(draft)}, RECORD)
    await store.aput(private_namespace(user, "drafts"), str(thread), record, index=False)
    return await load_draft(store, user, thread) or draft


async def _decision_on(
    draft: Draft, user: str, context: dict[str, Any], runtime: Runtime[Any]
) -> forms.Decision:
    """Pause for a decision. After a response that is not valid, pause again with the reason."""
    if is_required(runtime):
        key = key_of(thread_of(runtime), draft.id, draft.question, draft.text, draft.sources)
        shown = _request(draft.question, "", 0, [], _WAITING) | {"context": context}
        return await queue.staff_decision(runtime, key, shown, user=user)
    notice = ""
    while True:
        response = forms.pause(_request_for(draft, notice) | {"context": context})
        try:
            _released(draft, decision := forms.decision_in(response))
            return decision
        except ValueError as error:
            notice = str(error)


def _released(draft: Draft, decision: forms.Decision) -> str:
    """The text that a decision lets through. Raises `ValueError` if an edit is not valid."""
    if decision.type != "edit" or not decision.edited_action:
        return draft.text if decision.type == "approve" else ""
    text = decision.edited_action.args.get("draft")
    if not isinstance(text, str) or len(text) > MAX_ANSWER_CHARS or not words(without_marks(text)):
        raise ValueError(
            f"An edit needs the new answer, of up to {MAX_ANSWER_CHARS:,} characters, in "
            "edited_action.args.draft."
        )
    if wrong := set(cited(text)) - {source["n"] for source in draft.sources}:
        raise ValueError(f"The edit cites [{min(wrong)}], which is not one of the sources.")
    return printable(text).strip()


async def _cites_replaced(text: str, draft: Draft, runtime: AnyRuntime) -> bool:
    return not all(await unchanged(runtime, list(map(reference, cited_in(text, draft.sources)))))


def _no_answer(draft: Draft) -> str:
    return fixed_reply("documents", language(draft.question))


def _request_for(draft: Draft, notice: str = "") -> dict[str, Any]:
    text = draft.text or _no_answer(draft)
    return _request(draft.question, text, draft.score, draft.sources, notice)


def _request(
    question: str, draft: str, score: float, sources: list[Citation], notice: str
) -> dict[str, Any]:
    """The form for a reviewer, with the same facts beside it as plain fields."""
    lines = [notice, f"Question: {question}"]
    lines += [f"Faithfulness: {score:.2f}"] * bool(draft)
    lines += [f"{place(source)}: {source['text']}" for source in sources]
    description = forms.described(lines)
    facts = {"question": question, "draft": draft, "score": score, "sources": sources}
    return forms.request("answer", {"draft": draft}, description) | facts | {"notice": notice}


async def _request_behind(runtime: AnyRuntime, ticket: queue.Ticket) -> dict[str, Any] | None:
    draft = await load_draft(store_of(runtime), ticket.user, ticket.thread)
    return _request_for(draft) if draft else None


async def _check(runtime: AnyRuntime, ticket: queue.Ticket, decision: forms.Decision) -> str:
    draft = await load_draft(store_of(runtime), ticket.user, ticket.thread)
    is_stale = draft and await _cites_replaced(_released(draft, decision), draft, runtime)
    return _REPLACED if is_stale else ""


queue.KINDS["answer"] = queue.Kind(_request_behind, _check)
