"""The second half of a plan: the pieces of other memories that repeat what was named.

A piece goes on a model's yes, or if it restates the forgotten words. With no verdict, one that has
most of their rare words is held back.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence

import numpy as np

from .drafts import Draft, Sentence, without
from .holdings import Holdings
from .marks import MOST
from .records import FACTS, RULES, SIDES, Gap, Line, parse_time
from .segments import Segment
from .statements import MAX_CHARS, Statement
from .store import nearest
from .terms import terms
from .text import is_quoted

Judge = Callable[[Sequence[str], Sequence[str]], Awaitable[dict[str, bool]]]
"""From what is forgotten and some texts, to whether each gives it away, where that is clear."""

_NEAREST, _LATEST, _SEARCHES = 30, 20, 10
# A model is asked about so many texts in all: of the lines, of each turn, and from so many turns.
_MAX_JUDGED, _LINES, _EACH_TURN, _TURNS = 400, 40, 8, 60


async def take(draft: Draft, judge: Judge) -> None:
    if not draft.statements:
        return
    await _read_suspects(draft)
    for name in draft.sources - {draft.asked_in}:  # A message that loses all loses its reply too.
        if not without(draft.turns[name], draft.cuts).text:
            draft.gone_turns.add(name)
    turns = [turn for turn in draft.turns.values() if turn.id not in draft.gone_turns]
    said = [
        [each for side in SIDES for each in draft.sentences(turn, side) if not draft.is_cut(each)]
        for turn in turns
    ]
    lines = [line for line in draft.staying if not draft.is_new(line)]
    verdicts = await judge(draft.forgotten, _likeliest(draft, said, lines))

    for line in lines:
        _decide_line(draft, line, verdicts.get(_own_words(line)))
    quotes = defaultdict[str | None, list[str]](list)
    for source in (source for line in draft.staying for source in line.sources):
        quotes[source.turn].append(source.quote)
    for sentence in (sentence for each in said for sentence in each):
        _decide_sentence(draft, sentence, verdicts.get(sentence.shown), quotes[sentence.turn.id])
    for turn in turns:
        if any(_is_echo(draft, step.error) for step in turn.steps):
            draft.cuts[turn.id]["reply"] += []  # A tool's errors go from any turn that has a cut.


async def _read_suspects(draft: Draft) -> None:
    """Weigh the statements, and read the turns that may repeat one, on any branch.

    Those are the nearest in meaning, the latest, and all that have most of its rare words.
    """
    wanted = {
        form
        for statement in draft.statements
        for each in terms(statement.text[:MAX_CHARS])
        for form in statement.forms_of(each)
    }
    indexes, counts, total = [], Counter[int](), 0
    for space in draft.spaces:
        if found := await space.keywords.find(wanted):
            indexes.append((space, Segment.merged(found)))
        counts.update(each for segment in found for each in segment.postings["term"].tolist())
        total += sum(head.pieces for head in await space.keywords.heads())

    async def read_echoing() -> None:
        for space, index in indexes:
            await draft.read_in(space, [n for s in draft.statements for n in _echoing(index, s)])

    await draft.read([draft.asked_in] if draft.asked_in else [])
    for space in draft.spaces:
        latest = [row.id for row in reversed(await space.keywords.latest(_LATEST))]
        await draft.read_in(space, [*await _nearest(space, draft.forgotten[:_SEARCHES]), *latest])
    for statement in draft.statements:
        statement.weigh(counts, total)
    await read_echoing()
    for statement, alike in _alike_by_chance(draft):
        statement.discount([each.terms for each in alike if not statement.has_most_in(each.terms)])
    await read_echoing()  # Other words count for more now.
    for statement, alike in _alike_by_chance(draft):
        most = {each.shown for each in alike if statement.has_most_in(each.terms)}
        statement.note_lookalikes(most)
        if statement.is_part and most:  # It was not this turn's alone, and stays elsewhere.
            draft.statements.remove(statement)


async def _nearest(memory: Holdings, texts: Sequence[str]) -> list[str]:
    if not await memory.keywords.heads():
        return []
    found = [await nearest(memory.store, memory.turns_at, text, _NEAREST) for text in texts]
    return [item.key for items in found for item in items]


def _echoing(index: Segment, statement: Statement) -> list[str]:
    shares = np.zeros(len(index.rows))
    for each, weight in statement.weights.items():
        has_it = np.isin(index.postings["term"], list(statement.forms_of(each)))
        shares[np.unique(index.postings["row"][has_it])] += weight
    return [index.rows[number].id for number in np.flatnonzero(shares > 0.5)]


def _alike_by_chance(draft: Draft) -> list[tuple[Statement, list[Sentence]]]:
    """For each statement, the sentences that have its heaviest words but cannot have come from it:
    those of the user's other messages, and of replies from before it was made.
    """
    others = [turn for turn in draft.turns.values() if not _is_near(draft, turn.id)]
    said = [each for turn in others for side in SIDES for each in draft.sentences(turn, side)]

    def alike(statement: Statement) -> list[Sentence]:
        heavy = (each for each in said if statement.share_in(each.terms) > MOST)
        return [each for each in heavy if not _may_derive(draft, each, statement)]

    return [(statement, alike(statement)) for statement in draft.statements]


def _likeliest(draft: Draft, turns: list[list[Sentence]], lines: list[Line]) -> list[str]:
    """The texts to ask a model about: first what would be held back, then each turn's best."""

    def share(found: set[int]) -> float:
        return max((statement.share_in(found) for statement in draft.statements), default=0)

    ranked = [sorted(each, key=lambda sentence: -share(sentence.terms)) for each in turns if each]
    shares = {text: share(set(terms(text))) for text in map(_own_words, lines)}
    texts = sorted(shares, key=lambda text: -shares[text])
    near = [each for each in ranked if _is_near(draft, each[0].turn.id)]
    likeliest = [
        *(sentence.shown for each in ranked for sentence in each if _is_doubtful(draft, sentence)),
        *(text for number, text in enumerate(texts) if number < _LINES or shares[text] > MOST),
        *(sentence.shown for each in near for sentence in each[: 5 * _EACH_TURN]),
        *(each[n].shown for n in range(_EACH_TURN) for each in ranked[:_TURNS] if n < len(each)),
    ]
    return list(dict.fromkeys(likeliest))[:_MAX_JUDGED]


def _decide_line(draft: Draft, line: Line, verdict: bool | None) -> None:
    """A fact or a rule that was not named is only pointed out, as it may say more."""
    text = _own_words(line)
    is_repeat = verdict or _restated(draft, text, verdict)
    is_doubtful = verdict is None and _is_echo(draft, text)
    if line.kind in (FACTS.name, RULES.name):
        gone = draft.gone_lines.values()
        is_twin = any(line.duplicate_of == each.id or each.duplicate_of == line.id for each in gone)
        if is_repeat or is_doubtful or is_twin:
            draft.linked[line.revision] = line
    elif is_repeat:
        draft.take_chain(line.revision)
    elif is_doubtful:
        draft.held_lines[line.revision] = line


def _decide_sentence(
    draft: Draft, sentence: Sentence, verdict: bool | None, quotes: Sequence[str]
) -> None:
    """`quotes` has the words of its turn from which a line that stays was learned."""
    name, is_reply = sentence.turn.id, sentence.side == "reply"
    if restated := _restated(draft, sentence.text, verdict):
        draft.cut(sentence, restated)
    elif verdict:
        draft.cut(sentence)
    elif verdict is None and _is_doubtful(draft, sentence):
        if not is_reply and any(is_quoted(quote, sentence.shown) for quote in quotes):
            return  # A line that stays was learned from these words.
        if name == draft.asked_in or (name in draft.sources and is_reply):
            draft.cut(sentence)  # Its turn stated what is forgotten, or asks to forget it.
        else:
            draft.hold_back(sentence)


def _restated(draft: Draft, text: str, verdict: bool | None) -> list[Gap]:
    found = (statement.restated_in(text) for statement in draft.statements)
    return [gap for spans, is_sure in found if is_sure or verdict is not False for gap in spans]


def _is_doubtful(draft: Draft, sentence: Sentence) -> bool:
    return any(
        each.is_echoed_by(
            sentence.text, sentence.terms, may_derive=_may_derive(draft, sentence, each)
        )
        for each in draft.statements
        if each.share_in(sentence.terms) > MOST
    )


def _is_echo(draft: Draft, text: str) -> bool:
    found = set(terms(text))
    return any(each.is_echoed_by(text, found, may_derive=False) for each in draft.statements)


def _may_derive(draft: Draft, sentence: Sentence, statement: Statement) -> bool:
    """Whether it was written with the statement in sight."""
    is_later = parse_time(sentence.turn.at) >= parse_time(statement.at)
    return _is_near(draft, sentence.turn.id) or (sentence.side == "reply" and is_later)


def _is_near(draft: Draft, turn: str) -> bool:
    """Whether the turn made a statement, or asks to have it forgotten."""
    return turn in draft.sources or turn == draft.asked_in


def _own_words(line: Line) -> str:
    """A lesson's occasion may be the user's message, which is judged with its turn."""
    return line.but(when="").wording if line.when == line.example else line.wording
