"""mem0's memories, as `get_all` returns them or as OpenMemory exports them. Each is a fact."""

from collections.abc import Sequence

from pydantic import AliasChoices, ConfigDict, Field, ValidationError

from hafiz.client import Failure
from hafiz.histories.conversations import Moment
from hafiz.histories.history import Exported, Json, LeftOut, sendable
from hafiz_memory.records import MAX_LINE_CHARS
from hafiz_memory.secrets import HIDDEN, storable
from hafiz_memory.text import words


class _Memory(Exported):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str | None = None
    text: str = Field("", validation_alias=AliasChoices("memory", "content"))
    user_id: str = ""
    state: str = "active"
    created_at: Moment | None = None
    updated_at: Moment | None = None
    expiration_date: Moment | None = None


def facts(records: Sequence[Json], from_user: str | None, left_out: LeftOut) -> list[Json]:
    memories = [_read(number, record) for number, record in enumerate(records, start=1)]
    user, items = _whose(memories, from_user), list[Json]()
    for memory in memories:
        text = sendable(memory.text)
        if memory.user_id != user:
            left_out["memories of other users or of agents"] += 1
        elif memory.state != "active":
            left_out[f"memories that were {memory.state}"] += 1
        elif not words(text):
            left_out["empty memories"] += 1
        elif HIDDEN in storable(text):
            left_out["memories that hold a key or a password"] += 1
        else:
            at, end = memory.updated_at or memory.created_at, memory.expiration_date
            item = {"text": text, "ref": memory.id, "at": at and at.isoformat()}
            fact = {"kind": "fact", "until": end and end.date().isoformat()}
            # One that is too long for a fact is kept whole, as a turn.
            items.append(item | fact if len(text) <= MAX_LINE_CHARS else item)
    return items


def _read(number: int, record: Json) -> _Memory:
    try:
        return _Memory.model_validate(record)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"{problem['loc'][0]}: {problem['msg']}"
        raise Failure(f"Memory {number}, {cause}. Nothing was imported.") from None


def _whose(memories: Sequence[_Memory], from_user: str | None) -> str:
    """One file may hold a whole deployment, which must not become one person's memory."""
    users = sorted({memory.user_id for memory in memories if memory.user_id})
    named = ", ".join(users[:5]) + ", …" * (len(users) > 5)
    if from_user and from_user not in users:
        raise Failure(f"The file has no memory of {from_user}. Its users: {named or 'none'}.")
    if len(users) > 1 and not from_user:
        raise Failure(f"The file has {len(users):,} users ({named}). Pick one with --from-user.")
    return from_user or "".join(users)
