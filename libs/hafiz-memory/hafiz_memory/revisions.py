"""A line changes by revision: a new record that names the one before."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import date
from typing import Any, Literal

from langgraph.store.base import PutOp

from .errors import refuse
from .holdings import Holdings
from .records import (
    MAX_LINE_CHARS,
    MAX_RULES,
    RULES,
    Line,
    Source,
    Turn,
    chronological,
    new_id,
    now,
    parse_time,
)
from .secrets import HIDDEN, storable
from .shelves import Shelf, is_on_branch
from .text import fingerprint, words

Write = Callable[[Line, list[PutOp]], Awaitable[None]]
"""Runs the operations that store a line."""

_INHERITED = ("always", "when", "example", "examples", "key")
_MAX_SOURCES = 20


def said(kind: str, text: str, quote: str = "", turn: Turn | None = None, **fields: Any) -> Line:
    """A line as the user said it in a turn or, with none, as it was added by hand."""
    if not words(text) or len(text.strip()) > MAX_LINE_CHARS:
        refuse("memory_size", f"A memory needs from 1 to {MAX_LINE_CHARS:,} characters.")
    if HIDDEN in (text := storable(text).strip()):
        refuse("secret", "Not saved: keys, tokens and passwords are never remembered.")
    source = Source(quote=storable(quote)[:MAX_LINE_CHARS])
    if turn:
        source = source.but(turn=turn.id, thread=turn.thread, message=turn.message)
    given = {name: storable(v) if isinstance(v, str) else v for name, v in fields.items() if v}
    given = {"at": turn.at if turn else now()} | given
    named = {"id": "new", "revision": "new", "kind": kind, "text": text, "source": source}
    return Line.model_validate(named | given)


def given_name(text: str | None) -> str | None:
    """An id as a model wrote it, perhaps in brackets. Models also spell out that they have none."""
    name = (text or "").strip("[] ")
    return None if name.lower() in ("", "null", "none") else name


def given_day(text: str | None) -> str | None:
    try:
        return date.fromisoformat(day[:10]).isoformat() if (day := given_name(text)) else None
    except ValueError:
        refuse("date", f"{text} is not a date of the form YYYY-MM-DD.")


async def save(
    memory: Holdings,
    line: Line,
    replaces: str | None = None,
    shelf: Shelf | None = None,
    write: Write | None = None,
) -> Line:
    """Save a line, and return the revision that holds afterwards.

    `replaces` names one that it makes out of date. A line that is known already, or that has been
    corrected since it was said, changes nothing.
    """
    shelf = shelf or shelf_for(memory, line.kind, replaces)
    line = line.but(scope=shelf.place.owner, project=shelf.place.scope.project)
    line = _placed(memory, shelf, line, replaces)
    if line == shelf.lines(memory.marks).get(line.revision) or line.status == "held_back":
        return line
    if shelf.place.owner == "user":
        await memory.require_room(len(line.text))
    require_room_for_rule(memory, shelf, line)
    puts = await memory.puts_for(shelf, {line.revision: line})
    await (write(line, puts) if write else memory.write(puts))
    memory.note_written(shelf, {line.revision: line})
    if shelf.place.owner == "user":  # A forget may have named it meanwhile.
        if (kept := (await memory.load_marks()).line_as_stored(line)) != line:
            await memory.write_lines(_same(memory, shelf), {line.revision: kept})
        if not kept:
            refuse("forgotten", "Not saved: what it changes was forgotten at the same time.")
    return line


def shelf_for(memory: Holdings, kind: str, replaces: str | None) -> Shelf:
    """The shelf for a new line. One that is said in a project cannot replace a general one."""
    shelf = memory.shelf(kind)
    general = (each for each in memory.shelves[2:] if each not in memory.own)
    if replaces and any(find(memory, each, replaces) for each in general):
        refuse(
            "general",
            f"Not saved: [{replaces}] holds in all of the user's conversations, and can be changed "
            "only outside this project. To save this for the project, leave `replaces` out.",
        )
    return shelf


def _same(memory: Holdings, shelf: Shelf) -> Shelf:
    return next((each for each in memory.shelves if each.place == shelf.place), shelf)


def _placed(memory: Holdings, shelf: Shelf, line: Line, replaces: str | None) -> Line:
    """The line with its id and parents or, if it adds nothing, the revision that is held."""
    lines, current = shelf.lines(memory.marks), shelf.current(memory.marks)
    mark = fingerprint(line.text)
    marks = shelf.derived(memory.marks, "fingerprints", lambda: _fingerprints(list(lines.values())))
    same = (line.kind, line.when, line.key)
    alike = [each for each in marks.get(mark, ()) if (each.kind, each.when, each.key) == same]
    if replaces and (old := target(memory, shelf, replaces, line)):
        if _adds_nothing(line, old) or _is_past(line, old, alike):
            return old
        if replaces != old.revision and replaces in lines:
            refuse(
                "conflict",
                f"Conflict: {replaces} has been revised since, as {old.revision}. "
                "Read it again, then retry.",
            )
        unset = [name for name in _INHERITED if name not in line.model_fields_set]
        return following(memory, shelf, old, line.but(**{n: getattr(old, n) for n in unset}))
    for each in alike:
        held = current.get(each.id)
        if held and held.revision == each.revision:
            return _said_again(memory, shelf, each, line)
        if held and _is_past(line, held, alike):
            return held
    names = sorted(each.revision for each in alike)
    key = unforgotten(memory, new_id(line.kind, mark, line.when or None, line.key, names))
    return line.but(id=key, revision=key)


def unforgotten(memory: Holdings, key: str) -> str:
    """What is said again after it was forgotten is a new memory, under another key."""
    while key in memory.marks.forgotten_lines:
        key = new_id(key)
    return key


def _fingerprints(lines: Sequence[Line]) -> dict[str, list[Line]]:
    found: dict[str, list[Line]] = {}
    for line in lines:
        found.setdefault(fingerprint(line.text), []).append(line)
    return found


def following(memory: Holdings, shelf: Shelf, current: Line, line: Line) -> Line:
    """`line` as the revision after `current`, and after any that was written at the same time."""
    own = [each for each in shelf.lines(memory.marks).values() if each.id == current.id]
    names = sorted(each.revision for each in own)
    earlier = {name for each in own for name in each.parents} - {current.revision}
    content = [line.text, line.status, line.duplicate_of, line.valid_until]
    return line.but(
        id=current.id,
        revision=unforgotten(memory, new_id(names, content)),
        parents=sorted({current.revision, *names} - earlier),
    )


async def revise(memory: Holdings, shelf: Shelf, current: Line, line: Line) -> Line:
    """Write `line` as the next revision, as it is."""
    revised = following(memory, shelf, current, line)
    require_room_for_rule(memory, shelf, revised)
    await memory.write_lines(shelf, {revised.revision: revised})
    return revised


async def decide(
    memory: Holdings, shelf: Shelf, proposal: Line, status: Literal["active", "rejected"]
) -> Line:
    """Answer a proposed rule. Once approved, it takes over from the rule that it `replaces`."""
    rule = following(memory, shelf, proposal, proposal.but(status=status, at=now()))
    if status == "active" and (old := find(memory, shelf, str(rule.replaces))):
        rule = rule.but(parents=[*rule.parents, old.revision])
    require_room_for_rule(memory, shelf, rule)
    await memory.write_lines(shelf, {rule.revision: rule})
    return rule


def chain(memory: Holdings, shelf: Shelf, name: str) -> list[Line]:
    """Every revision of the line with this id or revision, oldest first, on every branch."""
    lines, found = shelf.lines(memory.marks), list[Line]()
    ids, earlier = set[str](), {lines[name].id if name in lines else name}
    while not earlier <= ids:
        ids |= earlier
        found = [each for each in lines.values() if each.id in ids]
        # A parent may have another id: a rule that an approved one replaced.
        earlier = {lines[name].id for each in found for name in each.parents if name in lines}
    return sorted(found, key=chronological)


def find(memory: Holdings, shelf: Shelf, name: str) -> Line | None:
    """The current revision of the line with this id, or with a revision of this name."""
    named = shelf.stored.get(name)
    return shelf.current(memory.marks).get(named.id if named else name)


def history(memory: Holdings, shelf: Shelf, current: Line) -> list[Line]:
    """Each revision with the time when the next took over, which is None for the current one."""
    past = [
        each
        for each in chain(memory, shelf, current.id)
        if each.revision != current.revision and is_on_branch(each, memory.marks)
    ]
    ends = [each.at for each in [*past, current][1:]]
    return [r.but(until=end) for r, end in zip([*past, current], [*ends, None], strict=True)]


def target(memory: Holdings, shelf: Shelf, name: str, line: Line) -> Line | None:
    """What `replaces` points at. A model may name the turn in which the old thing was said."""
    if old := find(memory, shelf, name):
        # One message can replace a fact with two, and the second then stands beside the first.
        is_same_turn = line.source.turn and old.source.turn == line.source.turn
        return None if is_same_turn and name != old.revision else old
    if learned := [r for r in shelf.current(memory.marks).values() if r.source.turn == name]:
        return learned[0] if len(learned) == 1 else None
    if name in memory.marks.forgotten_lines:
        return None
    if find(memory, memory.account, name) or find(memory, memory.team, name):
        refuse("not_theirs", "Not saved: the operator set that, and only they can change it.")
    refuse(
        "unknown_id",
        f"Not saved: no memory of this kind has the id {name}. If nothing is out of date, leave "
        "`replaces` out.",
    )


def described(line: Line, label: str, old: Line | None) -> dict[str, str]:
    """A change as it is put to the model that confirms it. A last day can end a fact too."""
    change = {
        f"save the {label}": line.text,
        "until": line.valid_until,
        "in place of": old.text if old else None,
    }
    return {name: value for name, value in change.items() if value}


def require_room_for_rule(memory: Holdings, shelf: Shelf, rule: Line) -> None:
    def is_active_rule(line: Line) -> bool:
        return line.kind == RULES.name and line.status == "active"

    if is_active_rule(rule):
        others = [
            each
            for each in shelf.current(memory.marks).values()
            if each.id != rule.id and each.revision not in rule.parents
        ]
        if sum(map(is_active_rule, others)) >= MAX_RULES:
            refuse("too_many_rules", f"There are {MAX_RULES} rules already. Replace or forget one.")


def _said_again(memory: Holdings, shelf: Shelf, held: Line, line: Line) -> Line:
    """A line that is said again keeps its last day, unless that had already passed."""
    if not line.valid_until and (held.valid_until or "") >= line.at[:10]:
        line = line.but(valid_until=held.valid_until)
    if not (_adds_nothing(line, held) or _is_past(line, held, [])):
        given = {name: getattr(line, name) for name in line.model_fields_set | {"valid_until"}}
        return following(memory, shelf, held, held.but(**given | {"also": []}))
    if any(source.turn == line.source.turn for source in held.sources):
        return held
    # It now holds while any of those turns does, and forgetting it reaches them all.
    also = sorted([*held.also, line.source], key=lambda source: source.turn is None)
    return held.but(also=also[-_MAX_SOURCES:])


def _adds_nothing(line: Line, held: Line) -> bool:
    fields = line.model_fields_set & {"status", "always", "when"} | {"valid_until"}
    is_same = line.text == held.text or (
        bool(line.source.turn) and fingerprint(line.text) == fingerprint(held.text)
    )
    return is_same and all(getattr(line, name) == getattr(held, name) for name in fields)


def _is_past(line: Line, current: Line, alike: Sequence[Line]) -> bool:
    """Whether the line replays an earlier revision, or was said before the current one."""
    turn = line.source.turn
    is_replay = any(each.id == current.id and each.source.turn == turn for each in alike)
    return bool(turn) and (is_replay or parse_time(line.at) < parse_time(current.at))
