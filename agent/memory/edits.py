"""Keeping memory in step with a conversation in which the user has edited an earlier message.

What the abandoned turns taught is flagged, not deleted, and counts again if the user goes back to
that branch of the conversation.
"""

from collections.abc import Mapping, Sequence

from langchain_core.messages import AnyMessage

from agent.conversation import user_messages
from agent.memory.storage import REVISED, Kind, UserMemory, source_turn
from agent.records import Record, parse_time
from store_config.text import printable, quotes


async def follow_edits(
    memory: UserMemory, thread: str | None, messages: Sequence[AnyMessage], last_turn_at: str | None
) -> None:
    """Call it as a turn begins. `last_turn_at` is when the turn before it ended, on this branch."""
    if thread is None:
        return
    said = {message.id: printable(message.text).strip() for message in user_messages(messages)}
    episodes = (await memory.read("episodic")).records
    learned = {kind: (await memory.read(kind)).records for kind in REVISED}
    # A turn that was stopped halfway has no episode, but may have saved something.
    mine = (
        r for each in learned.values() for r in each.values() if r["source"]["thread"] == thread
    )
    turns = {source_turn(r): r | r["source"] for r in mine}
    turns = {k: t for k, t in (turns | episodes).items() if t.get("thread") == thread}
    present = {key for key, turn in turns.items() if turn.get("message") in said}

    # A summary or /clear drops the start of a conversation, and an edit drops its end. So a turn
    # was edited away if it is missing and came after the point where this branch parts from it.
    is_summarised = "lc_source" in messages[0].additional_kwargs
    parting = _parting([turns[key] for key in present], None if is_summarised else last_turn_at)
    later = {
        k for k, turn in turns.items() if parting and parse_time(turn["at"]) > parse_time(parting)
    }
    gone = later - present

    flags = {
        key: key in gone or _is_reworded(episodes[key], said[episodes[key]["message"]])
        for key in (present | gone) & episodes.keys()
    }
    said_again = {
        revision
        for key, episode in episodes.items()
        if not flags.get(key, episode.get("abandoned"))
        for revision in episode.get("saved", ())
    }

    def is_abandoned(revision: Record) -> bool:
        quote, message = revision["source"]["quote"], revision["source"]["message"]
        is_unsaid = message not in said or (quote and not quotes(quote, said[message]))
        return bool(is_unsaid) and revision["revision"] not in said_again

    for kind, records in learned.items():
        judged = {
            k: is_abandoned(r) for k, r in records.items() if source_turn(r) in present | gone
        }
        await _flag(memory, kind, judged, parting)
    await _flag(memory, "episodic", flags, parting)


def _is_reworded(episode: Record, message: str) -> bool:
    return episode["text"] != message and not episode.get("shortened")


def _parting(present: Sequence[Record], last_turn_at: str | None) -> str | None:
    """The time of the last turn that is still there or, on returning to a branch, of its fork."""
    if forks := [t["parted_at"] for t in present if t.get("abandoned") and t.get("parted_at")]:
        return str(min(forks, key=parse_time))
    return max((str(turn["at"]) for turn in present), key=parse_time, default=last_turn_at)


async def _flag(
    memory: UserMemory, kind: Kind, flags: Mapping[str, bool], parting: str | None
) -> None:
    index = memory.index(kind)
    await index.write(
        {
            key: index.records[key] | {"abandoned": flag, "parted_at": parting}
            for key, flag in flags.items()
            if key in index.records and flag != index.records[key].get("abandoned", False)
        }
    )
