"""What a reflection may find, and writing the findings that the user's words bear out."""

from collections.abc import Awaitable, Mapping

import structlog

from agent.access import Refused
from agent.memory import episodic, procedural, revisions, semantic
from agent.memory.shelf import REVISED, Shelf, Source, stored_key
from agent.memory.support import mentions, quotes, supports
from agent.models.structured import Form
from agent.records import Record
from agent.search.stopwords import is_question
from store_config.text import language

log = structlog.get_logger(__name__)


class Lesson(Form):
    turn: str
    text: str


class Rule(Lesson):
    quote: str


class Fact(Rule):
    replaces: str | None = None


class Reflection(Form):
    """What a conversation adds to the memory of its user."""

    facts: list[Fact] = []  # noqa: RUF012
    duplicates: list[list[str]] = []  # noqa: RUF012
    lessons: list[Lesson] = []  # noqa: RUF012
    rules: list[Rule] = []  # noqa: RUF012


async def apply(shelf: Shelf, found: Reflection, turns: Mapping[str, Record]) -> list[Record]:
    """Write each finding that the user's words bear out. Each is dated by its turn, not by now."""
    known = {key for kind in REVISED for key in shelf.mirror(kind).records}
    written = [await semantic.merge(shelf, group) for group in found.duplicates]
    order = {key: turn["order"] for key, turn in turns.items()}
    facts = sorted(found.facts, key=lambda fact: order.get(fact.turn, 0))
    for finding in [*facts, *found.rules, *found.lessons]:
        turn = turns.get(finding.turn)
        if turn and await shelf.get("episodic", turn["id"]):
            written.append(await _unless_forgotten(shelf, turn, _learn(shelf, finding, turn)))
    return [record for record in written if record and record.get("revision") not in known]


async def _learn(shelf: Shelf, finding: Lesson, turn: Record) -> Record | None:
    if not isinstance(finding, Rule):
        return await episodic.add_lesson(shelf, turn["id"], finding.text)
    source = Source(thread=turn["thread"], message=turn["message"], quote=finding.quote)
    if quotes(finding.quote, turn["text"]):
        if not isinstance(finding, Fact):
            return await procedural.propose(shelf, finding.text, source, turn["at"])
        if text := _supported(finding, turn["text"]):
            return await semantic.remember(shelf, text, source, turn["at"], finding.replaces)
    log.warning("refused", reason="unsupported_memory")
    return None


def _supported(fact: Fact, said: str) -> str | None:
    """The fact's text or, if that only rewords or translates a statement, the user's own words.

    A tool call that is refused can be made again; reflection has no second try.
    """
    if supports(said, fact.text):
        return fact.text
    reworded = mentions(fact.quote, fact.text) or language(fact.quote) != language(fact.text)
    return (
        fact.quote
        if reworded and supports(said, fact.quote) and not is_question(fact.quote)
        else None
    )


async def _unless_forgotten(
    shelf: Shelf, turn: Record, write: Awaitable[Record | None]
) -> Record | None:
    """Make a write, and take it back if its turn was forgotten while it was under way."""
    try:
        record = await write
    except (Refused, revisions.Conflict):  # both are logged where they are raised
        return None
    if record and await shelf.is_forgotten(turn["id"]):
        if record.get("source", record)["message"] == turn["message"]:
            await shelf.mirror(record["kind"]).write({stored_key(record): None})
        return None
    return record
