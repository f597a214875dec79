"""Refusing a run that is too large before the server has written it down several times."""

from collections.abc import Mapping, Sequence
from typing import Any

from store_config import loopback
from store_config.auth.refusal import refuse
from store_config.identity import ADMIN, OWNER
from store_config.settings import settings
from store_config.sizes import attachments, fault, is_over, listed, surely_new

MAX_RUN_CHARS = 1_000_000
"""The limit on a run's history, metadata, context and command, without attachments and imports."""


def check(run: Mapping[str, Any], permissions: Sequence[str]) -> None:
    """`run` is as the client sent it, so any part of it may have any shape."""
    given = run.get("input")
    fields = dict(given) if isinstance(given, dict) else {"": given}
    if fields.get("action") == "import" and "messages" not in fields:  # The memory graph's.
        fields.pop("items", None)
    documents = fields.pop("documents", None)
    if ADMIN not in permissions and is_over(settings().max_input_chars, documents):
        refuse(403, "Changing documents needs the admin scope")
    if is_over(MAX_RUN_CHARS, {**run, "input": fields}, aside=attachments(_messages(run))):
        refuse(413, f"The request has over {MAX_RUN_CHARS:,} characters, attachments aside")
    if why := fault(surely_new(_messages(run))):
        refuse(413, why)


async def check_history(run: Mapping[str, Any], thread: object, owner: str | None) -> None:
    """`check` lets resent history pass. If the thread has no messages yet, that counts too."""
    messages = _messages(run)
    if len(surely_new(messages)) == len(messages) or not (why := fault(messages)):
        return
    if thread:  # Someone else's thread is answered as one that does not exist.
        mine = {OWNER: owner} if owner else None
        search = loopback.client().threads.search(ids=[str(thread)], metadata=mine)
        found: list[Any] = await loopback.as_server(search)
        if found and (found[0].get("values") or {}).get("messages"):
            return
    refuse(413, why)


def _messages(run: Mapping[str, Any]) -> list[Any]:
    given = run.get("input")
    fields = given if isinstance(given, dict) else {}
    return listed(fields.get("messages", fields.get("question")))
