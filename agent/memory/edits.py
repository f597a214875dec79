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
    said = {message.id: printable(message.text).strip() for message in user_messages(messages)}
    episodes = (await memory.read("episodic")).records
    mine = {k: e for k, e in episodes.items() if e.get("message") and e.get("thread") == thread}
    present = {key for key, episode in mine.items() if episode["message"] in said}
    reworded = {key for key in present if mine[key]["text"] != said[mine[key]["message"]]}

    # A summary or /clear drops the start of a conversation, and an edit drops its end. So a turn
    # was edited away if it is missing and came after the last one that is still there.
    times = [mine[key]["at"] for key in present] or filter(None, [last_turn_at])
    end = max(map(parse_time, times), default=None)
    gone = {k for k, e in mine.items() if k not in present and end and parse_time(e["at"]) > end}
    flags = {key: key in gone | reworded for key in present | gone}
    if all(flag == mine[key].get("abandoned", False) for key, flag in flags.items()):
        return

    said_again = {
        fact
        for key, episode in episodes.items()
        if not flags.get(key, episode.get("abandoned"))
        for fact in episode.get("saved", ())
    }

    def is_abandoned(revision: Record) -> bool:
        source, turn = revision["source"], source_turn(revision)
        unsaid = turn in present and not quotes(source["quote"], said[source["message"]])
        taken_back = turn in gone or bool(unsaid and source["quote"])
        return taken_back and revision["revision"] not in said_again

    for kind in REVISED:
        records = (await memory.read(kind)).records
        learned = {k: is_abandoned(r) for k, r in records.items() if source_turn(r) in flags}
        await _flag(memory, kind, learned)
    await _flag(memory, "episodic", flags)  # last, so that an interrupted run is done again


async def _flag(memory: UserMemory, kind: Kind, flags: Mapping[str, bool]) -> None:
    index = memory.index(kind)
    await index.write(
        {
            key: index.records[key] | {"abandoned": flag}
            for key, flag in flags.items()
            if key in index.records and flag != index.records[key].get("abandoned", False)
        }
    )
